package api

import "time"

// Where a task may be sent, besides a box by its name.
const (
	OnAny  = "any"
	OnHere = "here" // for one that would have gone elsewhere, as its profile or its parent did
)

// Fleet is this box's part in one: as its hub, as a worker, or both.
type Fleet struct {
	Hub    *Link `json:"hub,omitempty" doc:"It sends tasks to workers"`
	Worker *Link `json:"worker,omitempty" doc:"It runs another box's tasks"`
}

// Link is a box's way to a fleet.
type Link struct {
	Servers []string `json:"servers" doc:"NATS's"`
	Name    string   `json:"name,omitempty" doc:"By which the hub knows this worker"`
	Hub     string   `json:"hub,omitempty" doc:"The id of a worker's"`
	Problem string   `json:"problem,omitempty"`
}

// NewFleet makes a box a hub.
type NewFleet struct {
	Servers []string `json:"servers" doc:"Where the NATS servers will be, each as HOST or HOST:PORT"`
	Folder  string   `json:"folder" doc:"Where their files will be"`
	Lease   string   `json:"lease,omitempty" doc:"For how long a worker may be silent before its tasks are interrupted; 30s by default"`
}

// ConfigFile is one that nats-server needs.
type ConfigFile struct {
	ID     string `json:"id" doc:"Its name"`
	Server string `json:"server,omitempty" doc:"That is started with it"`
	Text   string `json:"text"`
}

// Ticket lets one box join as a worker. It is that worker's credential.
type Ticket struct {
	Ticket string `json:"ticket"`
}

// Box is a worker, as its hub sees it.
type Box struct {
	ID      string    `json:"id" doc:"Its name"`
	Up      bool      `json:"up"`
	Seen    time.Time `json:"seen,omitzero" doc:"Absent if not since the core started"`
	Problem string    `json:"problem,omitempty"`
	Load
}

// Load is how busy a box is.
type Load struct {
	Version    string `json:"version,omitempty"`
	Running    int    `json:"running"`
	Queued     int    `json:"queued"`
	MaxRunning int    `json:"max_running"`
	Paused     bool   `json:"paused,omitempty"`
	Cores      int    `json:"cores"`
	MilliLoad  int64  `json:"milliload" doc:"Its load average over a minute, in thousandths"`
	Memory     int64  `json:"memory_bytes"`
}

// Resume says where an interrupted task is to run again.
type Resume struct {
	On string `json:"on,omitempty" doc:"A box's name, any or here; by default, as before"`
}
