package record

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"hutch/core/api"
)

func init() {
	register[CallMade]()
	register[CallStarted]()
	register[CallFinished]()
	register[QuestionAsked]()
	register[StepStarted]()
	register[StepFinished]()
	register[Claimed]()
	register[Delivered]()
	register[ApprovalOpened]()
	register[ApprovalClosed]()
	register[WorksOn]()
	register[BudgetSet]()
	register[BoxBudget]()
	register[Tool]()
	register[ToolRemoved]()
}

// Request is embedded by the first fact of each thing that a task asks of the core.
type Request struct {
	ID string `json:"id"`
	// Slot is the same for requests that a task which runs again would repeat.
	Slot   string `json:"slot"`
	Token  string `json:"token,omitempty"`
	Digest string `json:"digest"` // of what is asked
	Step   string `json:"step,omitempty"`
	Run    int    `json:"run"`
}

func (Request) apply(t *Task, _ *api.Event) { t.HasDesk = true }

// Spending is a change to what a task, and the box on one day, have spent.
type Spending struct {
	Change api.Money `json:"spent_micros,omitempty"`
	Day    string    `json:"day,omitempty"`
}

// Spent returns s.
func (s Spending) Spent() Spending { return s }

// CallMade says that a task has asked for a call that it may make.
type CallMade struct {
	Request
	Tool    string    `json:"tool"`
	Version string    `json:"version"` // of the tool
	Input   api.Blob  `json:"input"`
	Cost    api.Money `json:"cost_micros,omitempty"`
	// Diverged says that an earlier run of the task called this tool here, with other input.
	Diverged bool `json:"diverged,omitempty"`
}

func (CallMade) kind() string { return "call.made" }

// CallStarted says that a call is about to leave the box, with its id as its key.
// Its cost counts as spent from here, so one whose end is never known stays paid for.
type CallStarted struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
	Spending
}

func (CallStarted) kind() string { return "call.started" }

func (f CallStarted) apply(t *Task, _ *api.Event) {
	t.Spent, t.Unsettled = t.Spent+f.Change, append(without(t.Unsettled, f.ID), f.ID)
}

// CallFinished is a call's result, and settles its cost.
type CallFinished struct {
	ID     string    `json:"id"`
	Result api.Blob  `json:"result"`
	Failed bool      `json:"failed,omitempty"`
	Cut    bool      `json:"cut,omitempty"`
	Rich   bool      `json:"rich,omitempty"` // the result is in MCP's form
	Cost   api.Money `json:"cost_micros"`
	Spending
}

func (CallFinished) kind() string { return "call.finished" }

func (f CallFinished) apply(t *Task, _ *api.Event) {
	t.Spent, t.Unsettled = t.Spent+f.Change, without(t.Unsettled, f.ID)
}

// without leaves ids as it is, since copies of a task share it.
func without(ids []string, id string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(other string) bool { return other == id })
}

// QuestionAsked says that a task has a question. Its words are in the approval.
type QuestionAsked struct{ Request }

func (QuestionAsked) kind() string { return "question.asked" }

// StepStarted says that a step is about to run.
type StepStarted struct {
	Request
	Name string `json:"name"`
}

func (StepStarted) kind() string { return "step.started" }

func (StepStarted) apply(t *Task, _ *api.Event) { t.HasDesk, t.Stepping = true, true }

// StepFinished follows the checkpoint of a step's end.
type StepFinished struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	ExitCode int    `json:"exit_code"`
}

func (StepFinished) kind() string { return "step.finished" }

func (f StepFinished) apply(t *Task, e *api.Event) {
	t.Steps = append(slices.Clone(t.Steps), api.Step{ID: f.ID, Name: f.Name, ExitCode: f.ExitCode, Checkpoint: len(t.Checkpoints), Ended: e.Time})
}

// Claimed says that a task has come to a request that an earlier run of it made.
type Claimed struct {
	ofBox
	ID    string `json:"id"`
	Token string `json:"token,omitempty"`
	Run   int    `json:"run"`
}

func (Claimed) kind() string { return "request.claimed" }

// Delivered says that a task has had the answers to some requests that bore no token.
type Delivered struct {
	ofBox
	IDs []string `json:"ids"`
}

func (Delivered) kind() string { return "request.delivered" }

// ApprovalOpened says that the owner is asked.
type ApprovalOpened struct {
	api.Asking
	Subject string `json:"subject"` // the request's id, or a host's rule
}

func (ApprovalOpened) kind() string { return "approval.opened" }

func (f ApprovalOpened) apply(t *Task, e *api.Event) {
	t.tick(e.Time)
	t.HasDesk, t.Approvals = true, append(slices.Clone(t.Approvals), f.ID)
	t.wake()
}

// Approval returns the approval as it was opened for a task.
func (f ApprovalOpened) Approval(task string, at time.Time) api.Approval {
	asked, _ := json.Marshal(f.Asking) // it is plain data
	return api.Approval{Asking: f.Asking, Task: task, Digest: fmt.Sprintf("%x", sha256.Sum256(asked)), Created: at, State: api.Undecided}
}

// ApprovalClosed is the one decision on an approval.
type ApprovalClosed struct {
	ID     string       `json:"id"`
	State  api.Decision `json:"state"`
	Answer string       `json:"answer,omitempty"`
	From   string       `json:"from,omitempty"`
}

func (ApprovalClosed) kind() string { return "approval.closed" }

func (f ApprovalClosed) apply(t *Task, e *api.Event) {
	t.tick(e.Time)
	t.Approvals, t.Unheeded = without(t.Approvals, f.ID), f.State == api.Expired || t.Unheeded && f.State == api.Withdrawn
	t.wake()
}

// Close brings an approval up to date.
func (f ApprovalClosed) Close(a *api.Approval, by string, at time.Time) {
	a.State, a.Answer, a.From, a.By, a.Answered = f.State, f.Answer, f.From, by, at
}

// Ending returns the facts of a task's end: what it still waits for is withdrawn.
func (t *Task) Ending(ended Ended) (facts []Fact) {
	for _, id := range t.Approvals {
		facts = append(facts, ApprovalClosed{ID: id, State: api.Withdrawn})
	}
	return append(facts, ended)
}

// WorksOn says that a task which waits for a person is using the CPU meanwhile.
type WorksOn struct{}

func (WorksOn) kind() string { return "task.works_on" }

func (WorksOn) apply(t *Task, e *api.Event) {
	t.tick(e.Time)
	t.Unheeded = true
}

// BudgetSet changes a task's budget.
type BudgetSet struct {
	Budget api.Money `json:"budget_micros"`
}

func (BudgetSet) kind() string { return "task.budget" }

func (f BudgetSet) apply(t *Task, _ *api.Event) { t.Caps.Budget = f.Budget }

// BoxBudget sets the box's limits on spending. It has no name.
type BoxBudget struct {
	Entry
	Daily   api.Money `json:"daily_micros"`
	AskOver api.Money `json:"ask_over_micros"`
}

func (BoxBudget) kind() string { return "box.budget" }

// Tool declares a tool.
type Tool struct {
	Entry
	Tool api.Tool `json:"declared"`
}

func (Tool) kind() string { return "tool.added" }

// ToolRemoved says that a tool is gone.
type ToolRemoved struct{ Entry }

func (ToolRemoved) kind() string { return "tool.removed" }

// Removes implements Removal.
func (ToolRemoved) Removes() Fact { return Tool{} }

// LastStep returns the last step that has ended, if any has.
func (t *Task) LastStep() (last api.Step) {
	if len(t.Steps) > 0 {
		last = t.Steps[len(t.Steps)-1]
	}
	return last
}
