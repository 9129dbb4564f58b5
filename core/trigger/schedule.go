// Package trigger knows when a schedule is due, and whether a webhook is its sender's.
package trigger

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"
	_ "time/tzdata" // a box may have no zones of its own

	cron "github.com/netresearch/go-cron"

	"hutch/internal/fault"
	"hutch/internal/show"
)

// lookEvery is how soon a schedule notices that the clock has been set, or that the machine has slept.
const lookEvery = time.Minute

// Schedule is a cron line in a time zone.
type Schedule struct {
	line cron.Schedule
	zone *time.Location
}

// ParseSchedule reads the five fields of crontab(5), or a word such as @daily.
func ParseSchedule(line, zone string) (s Schedule, err error) {
	if s.zone, err = time.LoadLocation(cmp.Or(strings.TrimSpace(zone), "UTC")); err != nil {
		return s, fault.Invalid.Errorf("%s is not a time zone; name one such as Europe/Paris", show.Name(zone))
	}
	line = strings.TrimSpace(line)
	s.line, err = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom).Parse(line)
	switch _, byClock := s.line.(*cron.SpecSchedule); {
	case err != nil:
	case !byClock || strings.Contains(line, "TZ="):
		err = errors.New("it takes no interval, and its zone is given apart")
	case s.Next(time.Now()).IsZero():
		err = errors.New("that day never comes")
	}
	if err != nil {
		return s, fault.Invalid.Errorf("%s is not a schedule (%w); write minute, hour, day, month and weekday, as in '0 9 * * mon-fri'", show.Name(line), err)
	}
	return s, nil
}

// Next returns the first time after t that it is due. When the clocks go back, a line that names its hours is due only the first time round.
func (s Schedule) Next(t time.Time) time.Time {
	const everyHour = 1<<24 - 1
	for next := s.line.Next(t.In(s.zone)); ; next = s.line.Next(next) {
		start, _ := next.ZoneBounds()
		_, now := next.Zone()
		_, before := start.Add(-time.Second).Zone()
		repeated := !start.IsZero() && next.Sub(start) < time.Duration(before-now)*time.Second
		if next.IsZero() || !repeated || s.line.(*cron.SpecSchedule).Hour&everyHour == everyHour {
			return next
		}
	}
}

// Follow calls fire each time that the schedule is due after a time, until ctx ends. However many times have been missed, it calls fire once, with the first.
func (s Schedule) Follow(ctx context.Context, after time.Time, fire func(due time.Time)) {
	for ctx.Err() == nil {
		now := time.Now().Round(0)
		if after.After(now.Add(time.Hour)) { // the clock was wrong then, or is now
			after = now
		}
		due := s.Next(after)
		if !due.IsZero() && !due.After(now) {
			fire(due)
			after = now
			continue
		}
		wait := lookEvery
		if !due.IsZero() {
			wait = min(wait, due.Sub(now))
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
