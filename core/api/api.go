// Package api holds the types of the HTTP API. Clients import it, so it imports
// only the standard library.
package api

import (
	"encoding/json"
	"time"
)

const (
	// DefaultHome is where the box is unless HUTCH_HOME says otherwise.
	DefaultHome = "/var/lib/hutch"
	// SocketName is the API's socket in the box's home.
	SocketName = "hutch.sock"
)

// Version is set at build time.
var Version = "dev"

// Event is one line of the action log.
type Event struct {
	Seq  int64           `json:"seq"`
	Time time.Time       `json:"time"`
	Kind string          `json:"kind"`
	Task string          `json:"task,omitempty"`
	By   string          `json:"by,omitempty" doc:"The user who asked for it; absent for the box's own acts"`
	Data json.RawMessage `json:"data,omitempty"`
}

// Status describes a box whose core is ready.
type Status struct {
	ID         string `json:"id"`
	Version    string `json:"version"`
	PID        int    `json:"pid"`
	Home       Text   `json:"home"`
	Systemd    string `json:"systemd" enum:"host,private"`
	Paused     bool   `json:"paused" doc:"New tasks are held in the queue"`
	Running    int    `json:"running"`
	MaxRunning int    `json:"max_running"`
	Queued     int    `json:"queued"`
	Away       int    `json:"away,omitempty" doc:"Tasks on other boxes, or waiting for one"`
	Parked     int    `json:"parked" doc:"Slots ready for a task"`
	Portal     string `json:"portal,omitempty"`
	Upstream   string `json:"upstream_proxy,omitempty"`
	PoolBytes  int64  `json:"pool_bytes"`
	PoolFree   int64  `json:"pool_free_bytes"`
}

// Check is one thing that the machine needs.
type Check struct {
	ID      string `json:"id"`
	OK      bool   `json:"ok"`
	Problem string `json:"problem,omitempty" doc:"What is lacking, and how to get it"`
}
