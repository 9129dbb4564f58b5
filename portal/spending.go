package portal

import (
	"cmp"
	"errors"

	"hutch/core/api"
	"hutch/core/index"
)

func (p portal) spending(v *view) (any, error) {
	v.Title = "Spending"
	span := min(cmp.Or(v.number("days"), 30), 366)
	days, err := p.Budgets.Days(span)
	var total api.Money
	for _, d := range days {
		total += d.Amount
	}
	tasks, tasksErr := p.Tasks.List(index.Tasks{Group: index.Spenders, Before: v.FormValue("before"), Limit: columnTasks + 1})
	return map[string]any{
		"Budget": p.Budgets.Get(), "Days": span, "Total": total, "Chart": dayChart("By day", "Nothing was spent in this time.", days), "Found": paged(tasks, columnTasks),
	}, errors.Join(err, tasksErr)
}
