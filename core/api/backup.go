package api

import "time"

// NewBackup says what a backup is encrypted to: one or the other.
type NewBackup struct {
	Passphrase string   `json:"passphrase,omitempty"`
	To         []string `json:"to,omitempty" doc:"age recipients"`
}

// NewRestore says what opens a backup: one or the other.
type NewRestore struct {
	Passphrase string `json:"passphrase,omitempty"`
	Identity   string `json:"identity,omitempty" doc:"A file as age-keygen writes it"`
}

// Transfer lets its caller fetch a backup or send one, once, within a minute.
type Transfer struct {
	ID string `json:"id"`
}

// Backup describes one.
type Backup struct {
	Box     string    `json:"box"`
	Version string    `json:"version" doc:"Of the Hutch that made it"`
	Made    time.Time `json:"made"`
	Events  int64     `json:"events" doc:"In its log"`
}
