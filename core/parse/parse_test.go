package parse

import (
	"testing"
	"time"

	"hutch/internal/limits"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{
		"2G": 2 << 30, "2 GiB": 2 << 30, "2gb": 2 << 30, " 512m ": 512 << 20, "1.5G": 3 << 29,
		"": 0, "2": 0, "-2G": 0, "G": 0, "2X": 0, "1,5G": 0, "9999999P": 0, "NaN": 0,
	} {
		if got, err := Size(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q is %d (%v); want %d", text, got, err, want)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90m": 90 * time.Minute, "1h30m": 90 * time.Minute, "1.5 hours": 90 * time.Minute, "90 min": 90 * time.Minute,
		"30": 30 * time.Second, "500ms": 500 * time.Millisecond, "2 Days": 48 * time.Hour, "1d12h": 36 * time.Hour,
		"": 0, "0": 0, "-5s": 0, "d": 0, "1d-1h": 0, "soon": 0, "inf": 0, "9999999d": 0, "1ns": 0,
	} {
		if got, err := Duration(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q is %v (%v); want %v", text, got, err, want)
		}
	}
}

func FuzzDuration(f *testing.F) {
	f.Add("1d12h")
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := Duration(text); err == nil && (d < time.Millisecond || d > limits.MaxTimeout) {
			t.Errorf("%q is %v", text, d)
		}
	})
}
