// Package parse reads sizes, times and money as people type them.
package parse

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"hutch/internal/limits"

	"github.com/docker/go-units"

	"hutch/core/api"
	"hutch/internal/fault"
	"hutch/internal/show"
)

// DefaultCaps are those of a task that names none.
var DefaultCaps = api.Caps{
	Memory: limits.Memory, Pids: limits.Pids, Disk: limits.Disk, Upload: limits.Upload, Budget: limits.Budget, TimeoutMS: limits.Timeout.Milliseconds(),
}

// Caps reads a request's caps, in place of those in caps.
func Caps(req api.NewTask, caps api.Caps) (api.Caps, error) {
	caps.Pids = cmp.Or(req.Pids, caps.Pids)
	if caps.Pids < 1 || caps.Pids > limits.MaxPids {
		return caps, fault.Invalid.Errorf("--pids %d is out of range; give a number from 1 to %d", caps.Pids, limits.MaxPids)
	}
	for _, c := range []struct {
		flag, text string
		parse      func(string) (int64, error)
		into       *int64
	}{
		{"--memory", req.Memory, Size, &caps.Memory},
		{"--disk", req.Disk, Size, &caps.Disk},
		{"--upload", req.Upload, Upload, &caps.Upload},
		{"--budget", req.Budget, micros, (*int64)(&caps.Budget)},
		{"--cpus", req.CPUs, milliCPUs, &caps.MilliCPUs},
		{"--timeout", req.Timeout, milliseconds, &caps.TimeoutMS},
	} {
		if c.text == "" {
			continue
		}
		var err error
		if *c.into, err = c.parse(c.text); err != nil {
			return caps, fault.Invalid.Errorf("%s %s: %w", c.flag, show.Name(c.text), err)
		}
	}
	return caps, nil
}

// Size reads a size such as 2G or 1.5 GiB. Units are powers of 1024.
func Size(text string) (int64, error) { return sizeFrom(limits.MinBytes, text) }

// Upload reads an upload cap, which may be much smaller than others.
func Upload(text string) (int64, error) { return sizeFrom(limits.MinUpload, text) }

func sizeFrom(least int64, text string) (int64, error) {
	n, err := units.RAMInBytes(strings.TrimSpace(text))
	if err == nil && n > limits.MaxBytes {
		return 0, fmt.Errorf("give a size of at most %s", units.BytesSize(limits.MaxBytes))
	}
	if err != nil || n < least {
		return 0, fmt.Errorf("give a size of at least %s with its unit, such as 512M or 2G", units.BytesSize(float64(least)))
	}
	return n, nil
}

func micros(text string) (int64, error) {
	amount, err := Dollars(text)
	return int64(amount), err
}

func milliCPUs(text string) (int64, error) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(n >= limits.MinCPUs && n <= limits.MaxCPUs) {
		return 0, fmt.Errorf("give a number of cores from %g to %d, such as 0.5 or 2", limits.MinCPUs, limits.MaxCPUs)
	}
	return int64(math.Round(n * 1000)), nil
}

func milliseconds(text string) (int64, error) {
	d, err := Duration(text)
	return d.Milliseconds(), err
}

var spelledUnits = strings.NewReplacer(" ", "", "seconds", "s", "second", "s", "secs", "s", "sec", "s",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m", "hours", "h", "hour", "h", "hrs", "h", "hr", "h", "days", "d", "day", "d")

// Duration reads a time such as 90m, 1h30m, 2 days, or 30 for seconds.
func Duration(text string) (time.Duration, error) {
	text = spelledUnits.Replace(strings.ToLower(text))
	days, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		days, rest = "0", text
	}
	if _, notNumber := strconv.ParseFloat(text, 64); notNumber == nil {
		rest += "s"
	}
	daysAsHours, errDays := time.ParseDuration(days + "h")
	d, errRest := time.ParseDuration(cmp.Or(rest, "0"))
	total := 24*daysAsHours + d
	if errDays != nil || errRest != nil || min(d, daysAsHours) < 0 || max(d, daysAsHours) > limits.MaxTimeout || total < time.Millisecond || total > limits.MaxTimeout {
		return 0, errors.New("give a time from 1ms to ten years, such as 30s, 90m, 1h30m or 2d")
	}
	return total, nil
}
