package record

import (
	"hutch/core/api"
	"hutch/tasks/folder"
)

func init() {
	register[Connection]()
	register[ConnectionRemoved]()
	register[ToolsChanged]()
	register[App]()
	register[AppRemoved]()
}

// Server is what a connection and an app have in common.
type Server struct {
	// ID tells it from others that have had its name, and names its storage.
	ID     string        `json:"id"`
	Person folder.Person `json:"person"`
	Maker  string        `json:"maker"`
}

// Connection is an MCP server. Its variables have no values here.
type Connection struct {
	Entry
	Server
	api.NewConnection
}

func (Connection) kind() string { return "mcp.added" }

// ConnectionRemoved says that one is gone.
type ConnectionRemoved struct{ Entry }

func (ConnectionRemoved) kind() string { return "mcp.removed" }

// Removes implements Removal.
func (ConnectionRemoved) Removes() Fact { return Connection{} }

// ToolsChanged names the tools that a server now describes otherwise than was accepted.
type ToolsChanged struct {
	Entry
	Tools []string `json:"tools,omitempty"`
}

func (ToolsChanged) kind() string { return "mcp.changed" }

// Release is a version of an app, with the volume that has its files.
type Release struct {
	api.AppRelease
	Volume string `json:"volume"`
}

// App is an app, after any change to it.
type App struct {
	Entry
	Server
	Change   string            `json:"change"`
	Release  Release           `json:"release"`
	Update   *Release          `json:"update,omitempty"`
	Enabled  bool              `json:"enabled,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
	Starts   *api.Starts       `json:"starts,omitempty"`
}

func (App) kind() string { return "app.changed" }

// AppRemoved says that one is gone.
type AppRemoved struct{ Entry }

func (AppRemoved) kind() string { return "app.removed" }

// Removes implements Removal.
func (AppRemoved) Removes() Fact { return App{} }

func (Trigger) kind() string { return "trigger.saved" }

func (TriggerRemoved) kind() string { return "trigger.removed" }

// Removes implements Removal.
func (TriggerRemoved) Removes() Fact { return Trigger{} }

func (TriggerSkipped) kind() string { return "trigger.skipped" }
