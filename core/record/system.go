package record

import "hutch/core/api"

func init() {
	register[Updates]()
	register[Installed]()
	register[ReleaseKept]()
	register[ReleaseLeft]()
	register[Restarting]()
	register[KeyForgotten]()
}

// Updates says where updates come from, and when.
type Updates struct {
	Entry
	api.Updates
}

func (Updates) kind() string { return "system.configured" }

// Installed says that a release is in the idle slot.
type Installed struct {
	ofBox
	Release int64 `json:"release"`
	Fetched int64 `json:"fetched_bytes"`
}

func (Installed) kind() string { return "system.installed" }

// ReleaseKept says that the box runs another release than before.
type ReleaseKept struct {
	Entry
	Release int64 `json:"release"`
}

func (ReleaseKept) kind() string { return "system.kept" }

// ReleaseLeft says that a release has failed, or that the owner has gone back from it.
type ReleaseLeft struct {
	Entry
	api.Failure
}

func (ReleaseLeft) kind() string { return "system.left" }

// Restarting says that the machine is about to start again.
type Restarting struct{ ofBox }

func (Restarting) kind() string { return "system.restarting" }

// KeyForgotten says that the box no longer has its disk's recovery key.
type KeyForgotten struct{ ofBox }

func (KeyForgotten) kind() string { return "system.key_forgotten" }
