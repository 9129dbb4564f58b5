package parse

import (
	"strings"
	"time"

	"hutch/internal/fault"
	"hutch/internal/show"
)

// Period reads the two ends of a time, either of which may be empty. A date alone, as the last, includes its day.
func Period(since, until string, now time.Time) (from, to time.Time, err error) {
	if from, _, err = moment(since, now); err != nil {
		return from, to, err
	}
	to, wholeDay, err := moment(until, now)
	if wholeDay {
		to = to.AddDate(0, 0, 1)
	}
	return from, to, err
}

func moment(text string, now time.Time) (_ time.Time, wholeDay bool, _ error) {
	switch text = strings.TrimSpace(text); strings.ToLower(text) {
	case "":
		return time.Time{}, false, nil
	case "today":
		text = now.Format(time.DateOnly)
	case "yesterday":
		text = now.AddDate(0, 0, -1).Format(time.DateOnly)
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return t, layout == time.DateOnly, nil
		}
	}
	ago, err := Duration(strings.TrimSuffix(text, "ago"))
	if err != nil || strings.Trim(text, "0123456789") == "" { // a bare number could be a year, or seconds since 1970
		return time.Time{}, false, fault.Invalid.Errorf("%s is not a time; write one like 2027-01-31, '2027-01-31 14:00', today or 90m", show.Name(text))
	}
	return now.Add(-ago), false, nil
}
