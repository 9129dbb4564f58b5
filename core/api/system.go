package api

// System is Hutch OS, on a box that runs it.
type System struct {
	Release    int64  `json:"release"`
	Version    string `json:"version"`
	Older      int64  `json:"older,omitempty" doc:"The release that it can go back to"`
	Next       int64  `json:"next,omitempty" doc:"The release that the next start tries"`
	Protection string `json:"protection" enum:"tpm,passphrase,none"`
	UnsavedKey bool   `json:"unsaved_key,omitempty" doc:"The recovery key has yet to be saved"`
	Updates
	Failed     *Failure    `json:"failed,omitempty" doc:"The last release that was tried, if it was not kept"`
	Installing *Installing `json:"installing,omitempty"`
	Restarts   bool        `json:"restarts,omitempty" doc:"As soon as no task runs"`
	Problem    string      `json:"problem,omitempty" doc:"Why the last update was not installed"`
	Fetched    int64       `json:"fetched_bytes,omitempty" doc:"For the last update"`
}

// Updates says where updates come from, and when.
type Updates struct {
	Source string `json:"source,omitempty" doc:"The URL of a folder that hutch-release publishes to"`
	Daily  string `json:"daily,omitempty" doc:"The time, in UTC, at which it installs what is new there" example:"03:00"`
}

// Failure is a release that the box has left, and does not try again by itself.
type Failure struct {
	Release int64  `json:"release"`
	Why     string `json:"why"`
}

// Installing is an update under way.
type Installing struct {
	Release int64 `json:"release"`
	Done    int64 `json:"done_bytes"`
	Total   int64 `json:"total_bytes"`
}

// Update asks for one.
type Update struct {
	Source string `json:"source,omitempty" doc:"In place of the box's own"`
	Check  bool   `json:"check,omitempty" doc:"Only say what is there"`
}

// Offer is a release whose signatures hold.
type Offer struct {
	Release int64  `json:"release"`
	Version string `json:"version"`
	Bytes   int64  `json:"bytes"`
	New     bool   `json:"new"`
}

// Reset asks for all of the box's data to be erased.
type Reset struct {
	Box string `json:"box" doc:"Its id, as proof that this one is meant"`
}
