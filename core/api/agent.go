package api

import "time"

// AgentProgram is the command of a task that is an agent. Its one argument is the prompt.
const AgentProgram = "hutch-agent"

// GivenVariable holds, for hutch-mcp, the NewTask that each of its tasks starts from.
const GivenVariable = "HUTCH_GIVEN"

// WorkspaceVariable tells an agent's programs where the top of the workspace is.
const WorkspaceVariable = "HUTCH_WORKSPACE"

// Adapters are the other makers' agents that a task can be, each with the APIs that it speaks.
var Adapters = map[string][]string{"claude": {Anthropic}, "codex": {OpenAIResponses}, "opencode": {Anthropic, OpenAI}, "pi": {Anthropic, OpenAI}}

// Agent makes a task an agent.
type Agent struct {
	With         string `json:"with,omitempty" doc:"claude, codex, opencode or pi; the built-in agent without it"`
	Program      []Text `json:"program,omitempty" doc:"The command that starts it, among the paths that the task can read"`
	Instructions string `json:"instructions,omitempty"`
	Skills       []Text `json:"skills,omitempty" doc:"Folders with a SKILL.md, or folders of those"`
}

// Powers are what a task may do with a model and with other tasks.
type Powers struct {
	Model         string   `json:"model,omitempty" doc:"PROVIDER/MODEL, or a provider alone"`
	ProviderTools bool     `json:"provider_tools,omitempty" doc:"The provider may search, fetch and call for it, whatever its rules"`
	Delegate      bool     `json:"delegate,omitempty" doc:"It may start child tasks"`
	Peers         []string `json:"peers,omitempty" doc:"The agents that it may send messages to"`
}

// Blocks are what a task can never be given.
type Blocks struct {
	Hide     []Text   `json:"hide,omitempty"`
	ReadOnly []Text   `json:"read_only,omitempty" doc:"Paths of the workspace"`
	Hosts    []string `json:"hosts,omitempty" doc:"As deny rules"`
	Tools    []string `json:"tools,omitempty"`
}

// Ending is how an agent has left a message.
type Ending string

// The endings. All are the agent's own word, but for the last.
const (
	Answered    Ending = "answered"
	Incomplete  Ending = "incomplete"
	ModelFailed Ending = "model_failed"
	Superseded  Ending = "superseded"
)

// Message is something that an agent was told, and what it made of that.
type Message struct {
	From    string    `json:"from" doc:"A user, or a task"`
	ByTask  bool      `json:"by_task,omitempty"`
	Text    Blob      `json:"text"`
	At      time.Time `json:"at"`
	Outcome Ending    `json:"outcome,omitempty" enum:"answered,incomplete,model_failed,superseded"`
	Answer  Blob      `json:"answer,omitzero" doc:"The agent's claim, which is no evidence"`
}

// NewMessage tells an agent something.
type NewMessage struct {
	Text string `json:"text"`
}

// Evidence is the core's own finding on a task's work.
type Evidence struct {
	Verified bool   `json:"verified"`
	Task     string `json:"task,omitempty" doc:"That ran the check"`
	Problem  string `json:"problem,omitempty"`
}

// Child is a task that another has started.
type Child struct {
	ID      string `json:"id"`
	Share   Money  `json:"share_micros" doc:"Of its parent's budget; once it is settled, what it spent"`
	Settled bool   `json:"settled,omitempty"`
}

// Brief is what an agent's program needs to begin, or to go on.
type Brief struct {
	Agent
	ProviderTools bool      `json:"provider_tools"`
	API           string    `json:"api"`
	Responses     bool      `json:"responses"`
	Model         string    `json:"model"`
	Context       int64     `json:"context"`
	Notes         string    `json:"notes"`
	Messages      []Message `json:"messages"`
	Run           int       `json:"run"`
	Afresh        bool      `json:"afresh"` // its conversation is an earlier task's, and its files are not
}

// Conclusion is an agent's last word on the messages that it has seen.
type Conclusion struct {
	Outcome Ending `json:"outcome"`
	Answer  string `json:"answer"`
	Seen    int    `json:"seen"`
}

// EarlierCall is a call that an agent made before it was cut off.
type EarlierCall struct {
	Tool   string `json:"tool"`
	Input  string `json:"input"`
	Result Result `json:"result"`
}

// Profile is a named agent: all that a task is given, but its prompt.
type Profile struct {
	ID    string    `json:"id"`
	Task  NewTask   `json:"task"`
	Notes string    `json:"notes,omitempty" doc:"Written by its agents, or by its owner"`
	User  string    `json:"user"`
	Saved time.Time `json:"saved"`
}

// Draft is a task that has yet to be started.
type Draft struct {
	ID        string    `json:"id"`
	Command   []Text    `json:"command"`
	Workspace Text      `json:"workspace,omitempty"`
	Profile   string    `json:"profile,omitempty"`
	Gives     []string  `json:"gives,omitempty" doc:"Its own rules, secrets, tools and budget"`
	User      string    `json:"user"`
	Saved     time.Time `json:"saved"`
}

// Start starts a draft.
type Start struct {
	Profile string `json:"profile,omitempty" doc:"In place of the draft's own"`
}
