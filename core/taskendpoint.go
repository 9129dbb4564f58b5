package core

import (
	"hutch/internal/show"

	"context"
	"iter"
	"net/http"

	"hutch/core/api"
	"hutch/core/endpoint"
	"hutch/core/record"
	"hutch/proxy"
	"hutch/proxy/rules"
)

// atDesk is a run as its desk sees it.
type atDesk struct{ *run }

func (r atDesk) State() record.Task { return r.snapshot() }

func (r atDesk) Changed() <-chan struct{} { return r.changed.Next() }

func (r atDesk) History() iter.Seq2[*api.Event, error] { return r.owner.ledger.History(r.id) }

func (r atDesk) Store(sum, text string) error { return r.owner.files.papers.write(r.id, sum, text) }

func (r atDesk) Load(sum string) (string, error) { return r.owner.files.papers.text(r.id, sum) }

func (r atDesk) Record(by string, facts ...record.Fact) error {
	if _, steps := facts[0].(*record.StepStarted); steps { // from here on a power cut brings the task back, to this base
		if err := r.owner.files.mirrors.WaitDurable(r.snapshot().Base); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	before := len(r.task.Allow)
	err := r.recordLocked(by, facts...)
	if len(r.task.Allow) != before {
		complain("cannot give a task its rules", r.regrantLocked(), "task", r.id)
	}
	return err
}

func (r atDesk) Checkpoint(facts ...record.Fact) error { return r.checkpoint("", facts...) }

// endpoint returns the handler of what a task sends to the proxy's port for the core itself.
func (r *run) endpoint(gate *proxy.Gate) http.Handler {
	refused := func(what, why string) {
		gate.Refused(rules.Refusal{Target: show.Cut(what, 100), Reason: show.Cut(why, 300)})
	}
	var app endpoint.App
	if r.serving != nil {
		app = r.serving.app
	}
	return endpoint.New(endpoint.Task{
		Life: r.starting, App: app, Desk: r.desk, Builtins: r.builtins(), Model: r.gateway(refused), Brief: r.brief, Patch: r.childPatch, Merged: r.childMerged, Refused: refused,
	})
}

// askHost holds a connection while the owner decides on the rule that it needs.
func (r *run) askHost(ctx context.Context, rule rules.Rule) bool {
	if r.isGuest {
		return r.owner.boxes.guests.askHost(ctx, r.id, rule)
	}
	title := "Allow " + rule.String()
	if rule.Private() {
		title += ", which is on this machine or its private network"
	}
	return r.desk.AskHost(ctx, title, rule.String())
}
