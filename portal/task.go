package portal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/internal/fault"
)

// taskPage is what all of a task's pages have.
type taskPage struct {
	api.Task
	Tab      string
	Requests []request
	Body     any
}

// Ran returns how long it has run, or has been running.
func (t taskPage) Ran() time.Duration {
	d := cmp.Or(t.Ended, time.Now()).Sub(t.Started)
	return d.Round(map[bool]time.Duration{true: time.Second, false: time.Millisecond}[d > time.Second])
}

// moment is a checkpoint on a task's timeline.
type moment struct {
	N    int
	At   time.Time
	Name string
}

// Timeline returns the task's checkpoints, with the steps that they end.
func (t taskPage) Timeline() []moment {
	moments := make([]moment, len(t.Checkpoints))
	for i, at := range t.Checkpoints {
		moments[i] = moment{i + 1, at, fmt.Sprint("checkpoint ", i+1)}
	}
	for _, step := range t.Steps {
		if moments[step.Checkpoint-1].Name = step.Name; step.ExitCode != 0 {
			moments[step.Checkpoint-1].Name += fmt.Sprintf(" (status %d)", step.ExitCode)
		}
	}
	return moments
}

// Again returns the request for a task like this one, with any further rule: the same command
// on the workspace as it is now, or an agent that goes on from where this one is.
func (t taskPage) Again(rule string) api.NewTask {
	req := api.NewTask{Command: t.Command, Check: t.Check, Fork: &api.Fork{Task: t.ID, Afresh: true}, Unhide: t.Unhide, Publish: t.Publish}
	if rule != "" {
		req.Allow = []string{rule}
	}
	if t.Agent != nil {
		req.Agent, req.Command = &api.Agent{}, []api.Text{"Your owner has allowed a host that was refused. Go on with the job."}
		req.Fork.Afresh = t.Changes == api.Kept || t.Changes == api.Undone
	}
	return req
}

func (p portal) taskPage(v *view, tab string) (t taskPage, err error) {
	if t.Task, err = p.Tasks.Get(v.Who, v.PathValue("id")); err != nil {
		return t, err
	}
	if t.Tab, v.Title = tab, title(t.Command); !t.State.Ended() {
		t.Requests, err = p.requests(v, t.ID)
	}
	return t, err
}

func (p portal) task(v *view) (any, error) {
	t, err := p.taskPage(v, "")
	if err != nil {
		return nil, err
	}
	said, err := p.Tasks.Conversation(v.Who, t.ID)
	if t.Body = map[string]any{"Said": said, "Own": err == nil}; err == nil {
		// A task that runs again has more output, and so needs a new stream.
		v.Follows.Set("output", t.ID)
		v.Follows.Set("run", fmt.Sprint(t.Started.UnixMilli()))
	} else if fault.KindOf(err) != fault.Denied {
		return nil, err
	}
	return t, nil
}

// refusal is a host that a task was refused, and whether it has the rule for that by now.
type refusal struct {
	api.Traffic
	Allowed bool
}

func (p portal) network(v *view) (any, error) {
	t, err := p.taskPage(v, "network")
	var refusals []refusal
	for _, r := range t.Refused {
		refusals = append(refusals, refusal{r, slices.Contains(t.Allow, r.Rule)})
	}
	if t.Body = refusals; t.State.Live() {
		v.Every = 2 // connections are logged in batches
	}
	return t, err
}

func (p portal) usage(v *view) (any, error) {
	t, err := p.taskPage(v, "usage")
	if err != nil {
		return nil, err
	}
	costs, err := p.Budgets.Costs(v.Who, t.ID)
	samples, samplesErr := p.Tasks.Samples(v.Who, t.ID)
	var spent, cpu, memory []point
	spent = []point{{t.Created, 0}}
	for _, c := range costs { // as steps
		spent = append(spent, point{c.At, spent[len(spent)-1].value}, point{c.At, int64(c.Amount)})
	}
	if len(costs) > 0 {
		spent = append(spent, point{cmp.Or(t.Ended, time.Now()), spent[len(spent)-1].value})
	}
	for _, s := range samples {
		cpu, memory = append(cpu, point{s.At, s.MilliCPUs}), append(memory, point{s.At, s.Memory})
	}
	t.Body = []chart{
		lineChart("Cost", "It has spent nothing.", spent, func(n int64) string { return money(api.Money(n)) }),
		lineChart("CPU", tooBrief, cpu, func(n int64) string { return fmt.Sprintf("%.2f cores", float64(n)/1000) }),
		lineChart("Memory", tooBrief, memory, phrase.Size),
	}
	if t.State.Live() {
		v.Every = 2
	}
	return t, errors.Join(err, samplesErr)
}

const tooBrief = "It has not run long enough for a chart."
