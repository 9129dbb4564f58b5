// Package budget holds all tasks together to the box's daily budget. An amount is reserved, in memory only, before
// its call starts, and settled once the log has it, so calls at the same time cannot share the last dollar.
package budget

import (
	"sync"
	"time"

	"hutch/core/api"
	"hutch/internal/bell"
)

// Today returns the day that spending now counts against.
func Today() string { return time.Now().Format(time.DateOnly) }

// Box is the box's spending: what the log has, and what is reserved for calls that have yet to start.
type Box struct {
	changed bell.Bell

	mu             sync.Mutex
	daily, askOver api.Money
	spent          map[string]api.Money // by day, since a clock can be set back
	reserved       api.Money
}

// New returns the budget of a box that has spent so much on each day.
func New(spent map[string]api.Money) *Box { return &Box{spent: spent} }

// Changed returns a channel that closes when there may next be more room, other than by a new day.
func (b *Box) Changed() <-chan struct{} { return b.changed.Next() }

// Limit sets the limits.
func (b *Box) Limit(daily, askOver api.Money) {
	defer b.changed.Ring()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.daily, b.askOver = daily, askOver
}

// State returns the limits, and today's spending.
func (b *Box) State() api.Budget {
	b.mu.Lock()
	defer b.mu.Unlock()
	day := Today()
	return api.Budget{Daily: b.daily, AskOver: b.askOver, Day: day, Spent: b.spent[day]}
}

// Reserve offers take an amount, and reserves it if take agrees. Take is told what today has used, and whether it has room.
func (b *Box) Reserve(amount api.Money, take func(today api.Budget, fits bool) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if used := b.spent[Today()] + b.reserved; take(api.Budget{Daily: b.daily, Spent: used}, used+amount <= b.daily) {
		b.reserved += amount
	}
}

// Settle gives back a reservation, and adds to a day's spending, as one act.
func (b *Box) Settle(reserved api.Money, day string, spent api.Money) {
	b.mu.Lock()
	b.reserved -= reserved
	b.spent[day] += spent
	b.mu.Unlock()
	if spent <= 0 || spent < reserved {
		b.changed.Ring()
	}
}
