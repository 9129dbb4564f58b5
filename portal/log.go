package portal

import (
	"cmp"
	"math"
	"strings"

	"hutch/core/index"
	"hutch/core/record"
)

const logEvents = 40

func (p portal) log(v *view) (_ any, err error) {
	v.Title = "Log"
	f := index.Filter{Kinds: strings.Fields(v.FormValue("kind"))}
	if task := strings.TrimSpace(v.FormValue("task")); task != "" {
		if f.Task, err = p.Ledger.TaskID(v.Who.UID, task); err != nil {
			return nil, err
		}
	}
	events, err := p.Ledger.Latest(f, cmp.Or(int64(v.number("upto")), math.MaxInt64), logEvents+1)
	page := map[string]any{"Events": events, "Verified": p.Ledger.Verified(), "Kinds": record.Families()}
	if len(events) > logEvents {
		page["Events"], page["Older"] = events[:logEvents], events[logEvents].Seq
	}
	return page, err
}
