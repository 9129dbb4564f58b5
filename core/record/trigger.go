package record

import (
	"hutch/core/api"
	"hutch/tasks/folder"
)

func init() {
	register[Trigger]()
	register[TriggerRemoved]()
	register[TriggerSkipped]()
}

// Trigger is a trigger, without its secret.
type Trigger struct {
	Entry
	api.NewTrigger
	Person folder.Person `json:"person"`
	Maker  string        `json:"maker"`
	Off    bool          `json:"off,omitempty"`
}

// TriggerRemoved says that one is gone.
type TriggerRemoved struct{ Entry }

// TriggerSkipped says why a trigger started no task when it was due.
type TriggerSkipped struct {
	Entry
	Problem string `json:"problem"`
}
