package record

import (
	"slices"
	"time"

	"hutch/core/api"
	"hutch/tasks/folder"
)

func init() {
	register[ModelStarted]()
	register[ModelFinished]()
	register[Told]()
	register[Concluded]()
	register[Checked]()
	register[ChildStarted]()
	register[ChildSettled]()
	register[Provider]()
	register[ProviderRemoved]()
	register[Price]()
	register[Profile]()
	register[ProfileRemoved]()
	register[Notes]()
	register[Draft]()
	register[DraftRemoved]()
}

// ModelStarted says that a request is about to go to a model, and charges what it is likely to cost.
type ModelStarted struct {
	Model string `json:"model"`
	Spending
}

func (ModelStarted) kind() string { return "model.started" }

func (f ModelStarted) apply(t *Task, _ *api.Event) {
	t.Spent += f.Change
	t.Tokens.Requests++
}

// ModelFinished settles what a request to a model cost.
type ModelFinished struct {
	Tokens    api.Tokens `json:"tokens"`
	Cost      api.Money  `json:"cost_micros"`
	Estimated bool       `json:"estimated,omitempty"`
	Spending
}

func (ModelFinished) kind() string { return "model.finished" }

func (f ModelFinished) apply(t *Task, _ *api.Event) {
	t.Spent += f.Change
	t.Tokens.Input += f.Tokens.Input
	t.Tokens.Cached += f.Tokens.Cached
	t.Tokens.Output += f.Tokens.Output
}

// Told is a message to an agent, from the event's user or from a task.
type Told struct {
	Text api.Blob `json:"text"`
	Task string   `json:"from_task,omitempty"`
}

func (Told) kind() string { return "agent.told" }

func (f Told) apply(t *Task, e *api.Event) {
	t.conclude(api.Superseded, api.Blob{})
	t.Conversation = append(slices.Clone(t.Conversation), api.Message{From: e.By + f.Task, ByTask: f.Task != "", Text: f.Text, At: e.Time})
}

// Unanswered reports whether an agent has yet to deal with its last message.
func (t *Task) Unanswered() bool {
	return len(t.Conversation) > 0 && t.Conversation[len(t.Conversation)-1].Outcome == ""
}

func (t *Task) conclude(outcome api.Ending, answer api.Blob) {
	if t.Unanswered() {
		t.Conversation = slices.Clone(t.Conversation)
		last := &t.Conversation[len(t.Conversation)-1]
		last.Outcome, last.Answer = outcome, answer
	}
}

// Concluded is an agent's last word on its last message.
type Concluded struct {
	Outcome api.Ending `json:"outcome"`
	Answer  api.Blob   `json:"answer"`
}

func (Concluded) kind() string { return "agent.concluded" }

func (f Concluded) apply(t *Task, _ *api.Event) { t.conclude(f.Outcome, f.Answer) }

// Checked says what the core found when it ran a task's check.
type Checked struct{ api.Evidence }

func (Checked) kind() string { return "task.checked" }

func (f Checked) apply(t *Task, _ *api.Event) {
	t.Evidence, t.CheckDue, t.KeepDue = &f.Evidence, false, t.KeepDue && f.Verified
}

// ChildStarted says that a task is about to start another, and takes that one's budget out of its own.
type ChildStarted struct {
	Request
	Child string    `json:"child"`
	Share api.Money `json:"share_micros"`
}

func (ChildStarted) kind() string { return "child.started" }

func (f ChildStarted) apply(t *Task, _ *api.Event) {
	t.HasDesk, t.Spent, t.Children = true, t.Spent+f.Share, append(slices.Clone(t.Children), api.Child{ID: f.Child, Share: f.Share})
}

// ChildSettled puts what a child has spent in place of its share.
type ChildSettled struct {
	Child string    `json:"child"`
	Cost  api.Money `json:"cost_micros"`
}

func (ChildSettled) kind() string { return "child.settled" }

func (f ChildSettled) apply(t *Task, _ *api.Event) {
	t.Children = slices.Clone(t.Children)
	for i, c := range t.Children {
		if c.ID == f.Child {
			t.Spent, t.Children[i] = t.Spent-c.Share+f.Cost, api.Child{ID: c.ID, Share: f.Cost, Settled: true}
		}
	}
}

// Provider adds a provider. Its key is in the vault.
type Provider struct {
	Entry
	Provider api.Provider `json:"declared"`
}

func (Provider) kind() string { return "provider.added" }

// ProviderRemoved says that a provider is gone.
type ProviderRemoved struct{ Entry }

func (ProviderRemoved) kind() string { return "provider.removed" }

// Removes implements Removal.
func (ProviderRemoved) Removes() Fact { return Provider{} }

// Price sets the price of the PROVIDER/MODEL that is its name.
type Price struct {
	Entry
	Price api.Price `json:"price"`
}

func (Price) kind() string { return "provider.priced" }

// Profile stores a profile, which is its maker's.
type Profile struct {
	Entry
	Maker
	Task api.NewTask `json:"given"`
}

func (Profile) kind() string { return "profile.saved" }

// ProfileRemoved says that a profile is gone.
type ProfileRemoved struct{ Entry }

func (ProfileRemoved) kind() string { return "profile.removed" }

// Removes implements Removal.
func (ProfileRemoved) Removes() Fact { return Profile{} }

// Notes replaces the notes of the profile that is its name.
type Notes struct {
	Entry
	Text string `json:"notes"`
	Task string `json:"from_task,omitempty"`
}

func (Notes) kind() string { return "profile.noted" }

// Draft stores a task for later. All that it asks for lies beside the log.
type Draft struct {
	Entry
	Maker
	Draft api.Draft `json:"draft"`
}

func (Draft) kind() string { return "draft.saved" }

// DraftRemoved says that a draft is gone, or has become the task with its id.
type DraftRemoved struct{ Entry }

func (DraftRemoved) kind() string { return "draft.removed" }

// Removes implements Removal.
func (DraftRemoved) Removes() Fact { return Draft{} }

// Maker is whose a profile or a draft is, and when they saved it. Its event may be another person's, who took a tool away.
type Maker struct {
	folder.Person
	MadeBy string    `json:"maker"`
	Saved  time.Time `json:"saved"`
}
