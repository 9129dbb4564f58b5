package api

import "time"

// NewConnection adds an MCP server: a command, which runs in a task of its own, or a URL.
type NewConnection struct {
	Command []Text   `json:"command,omitempty"`
	Read    []Text   `json:"read,omitempty" doc:"Absolute paths to show the command read-only"`
	Allow   []string `json:"allow,omitempty" doc:"The command's network rules"`
	Env     []Text   `json:"env,omitempty" doc:"NAME=VALUE; the values are kept out of the log"`
	Ambient []Text   `json:"ambient,omitempty"`
	Secrets []string `json:"secrets,omitempty" doc:"Those that the command gets placeholders for, or the one that is sent to the URL"`
	URL     string   `json:"url,omitempty"`
	LAN     bool     `json:"lan,omitempty" doc:"The URL may be at a private address, and without TLS"`
	Header  string   `json:"header,omitempty" doc:"That carries the secret, if it is no bearer token"`
	Pace
}

// Pace says how long a server is kept, and waited for.
type Pace struct {
	KeepAlive string `json:"keep_alive,omitempty" toml:"keep_alive" doc:"How long it runs after a call: a time, always, or never for a new one each call" example:"5m"`
	Timeout   string `json:"timeout,omitempty" toml:"timeout" doc:"Of one call" example:"2m"`
}

// The words that Pace.KeepAlive takes besides a time.
const (
	Always = "always"
	Never  = "never"
)

// Serving is how a server is doing.
type Serving struct {
	Running bool   `json:"running"`
	Task    string `json:"task,omitempty" doc:"That runs it, or last did"`
	Problem string `json:"problem,omitempty" doc:"Why it last failed, partly in its own words"`
}

// Connection is an MCP server, whose tools are NAME.TOOL.
type Connection struct {
	ID string `json:"id"`
	NewConnection
	Serving
	Tools   []Tool       `json:"tools"`
	Changes []ToolChange `json:"changes,omitempty" doc:"Tools that cannot be called until the owner accepts these"`
	Digest  string       `json:"digest,omitempty" doc:"Of the changes"`
	Unfit   []string     `json:"unfit,omitempty" doc:"Why some of what it offers was left out"`
	User    string       `json:"user"`
	Added   time.Time    `json:"added"`
}

// HeldChanged starts Tool.Held for one that waits for its owner.
const HeldChanged = "its server has changed it, and that waits for the owner"

// ToolChange is a tool as it was accepted, and as its server describes it now.
type ToolChange struct {
	Was Tool `json:"was"`
	Now Tool `json:"now"`
}

// Consent names what its sender has read.
type Consent struct {
	Digest string `json:"digest"`
}

// NewTerms replaces what the owner has said of a connection's tool.
type NewTerms struct {
	Cost      string `json:"cost,omitempty" doc:"Of each call, in dollars"`
	Ask       bool   `json:"ask,omitempty" doc:"Every call needs approval"`
	RepeatFor string `json:"repeat_for,omitempty" doc:"How long a call that was cut off may be made again without asking" example:"24h"`
}

// The names in the _meta of a call to a server, and of its result.
const (
	MetaKey = "hutch/key"
	// MetaUnsure on a failed result says that the call may have had its effect even so.
	MetaUnsure = "hutch/unsure"
)
