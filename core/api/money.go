package api

import (
	"fmt"
	"strings"
	"time"
)

// Money is millionths of a dollar.
type Money int64

// Dollar is one dollar.
const Dollar Money = 1_000_000

// String writes cents, and further digits only where there are some.
func (m Money) String() string {
	if m < 0 {
		return "-" + (-m).String()
	}
	fraction := fmt.Sprintf("%06d", int64(m%Dollar))
	return fmt.Sprintf("$%d.%s%s", int64(m/Dollar), fraction[:2], strings.TrimRight(fraction[2:], "0"))
}

// Budget is the box's limits on spending, and today's.
type Budget struct {
	Daily   Money  `json:"daily_micros" doc:"What all tasks together may spend in a day"`
	AskOver Money  `json:"ask_over_micros" doc:"A call that costs more needs approval"`
	Day     string `json:"day" doc:"By the box's clock and time zone"`
	Spent   Money  `json:"spent_micros"`
}

// NewBudget changes the limits that it names, in dollars.
type NewBudget struct {
	Daily   string `json:"daily,omitempty" example:"25"`
	AskOver string `json:"ask_over,omitempty" example:"2.50"`
}

// TaskBudget changes a task's budget.
type TaskBudget struct {
	Budget string `json:"budget" example:"5"`
}

// Spent is what had been spent by some time, or on the day that starts then.
type Spent struct {
	At     time.Time `json:"at"`
	Amount Money     `json:"spent_micros"`
}
