package core

import (
	"hutch/core/api"
	"hutch/core/record"
)

// What a hub and a worker say of a task. The hub has its log, its desk and its layer, and the worker runs it as a guest.

// order asks a worker for a guest. It can be repeated.
type order struct {
	Task, By     string
	Spec         api.Spec
	Ambient, Env []api.Text
	Base, Place  string
	Omitted      *record.Omitted
	Payload      []byte
	HasLayer     bool // of an earlier run
	Urgent       bool // another task waits for it, so it does not queue
	Wish         wish
}

// wish is all that the hub wants of a guest now. A guest that has been cut off does nothing until it has had one.
type wish struct {
	Stop   api.State
	Paused bool
	Waits  bool // for a person, so that its time does not count
	Allow  []string
	Upload int64
	Size   api.Size // of its terminal, once that has changed
	Hangup byte
}

// pulse is all that a worker knows of a guest now.
type pulse struct {
	Started          bool
	Notes            []string
	Reached, Refused []api.Traffic
	WorksOn          bool // it has used the CPU while it waits
	Ended            *record.Ended
	Samples          []api.Sample
}

// input is some of a guest's stdin.
type input struct {
	Offset int64
	Data   []byte
	EOF    bool
}

// lacking is a file of a guest's base that its worker needs.
type lacking struct {
	Path api.Text
	Size int64
}

// layerSince asks for a layer's changes since the last that were fetched.
type layerSince struct {
	Mark string
	Home bool
}

// layerHead comes before them. If they are whole, the mark was not known.
type layerHead struct {
	Mark  string
	Whole bool
}

func guestPath(guest, what string) string { return "/guests/" + guest + "/" + what }
