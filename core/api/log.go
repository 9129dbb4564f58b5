package api

import "time"

// Checkpoint is the box's signed word on what its log holds.
type Checkpoint struct {
	Note   string   `json:"note" doc:"A signed note: the log's name, its number of lines, their Merkle root, and their bytes"`
	Key    string   `json:"key" doc:"That verifies it"`
	Events int64    `json:"events"`
	Proof  []string `json:"proof,omitempty" doc:"That the log has only grown since an earlier checkpoint"`
}

// Verify asks for the log to be checked.
type Verify struct {
	Against string `json:"against,omitempty" doc:"A checkpoint's note that was kept elsewhere"`
}

// Verified says whether the log is as it was written.
type Verified struct {
	OK      bool      `json:"ok"`
	Events  int64     `json:"events" doc:"That were found sound"`
	Signed  int64     `json:"signed" doc:"Of those, how many a checkpoint covers"`
	Line    int64     `json:"line,omitempty" doc:"The first that is wrong, if that can be told"`
	Problem string    `json:"problem,omitempty"`
	At      time.Time `json:"at,omitzero"`
}

// Receipt is one task's events, with the proof that the box's log has each.
type Receipt struct {
	Format     int        `json:"hutch_receipt"`
	Task       string     `json:"task"`
	Checkpoint Checkpoint `json:"checkpoint"`
	Events     []Proven   `json:"events"`
}

// Proven is a line of the log, and its path to a checkpoint's root.
type Proven struct {
	Line  string   `json:"line"`
	Proof []string `json:"proof"`
}
