package client

import (
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitingForACoreEnds(t *testing.T) {
	for _, c := range []struct {
		what   string
		takes  time.Duration
		cause  error
		giveUp bool
	}{
		{"refused at once", 0, io.EOF, true},
		{"never answered", 10 * time.Second, os.ErrDeadlineExceeded, true},
		{"up for a while each time", 10 * time.Second, io.EOF, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := AcrossRestarts(func() error {
				if time.Sleep(c.takes); time.Since(began) > 2*reconnectFor {
					return nil
				}
				return fmt.Errorf("%w: %w", ErrDown, c.cause)
			})
			if errors.Is(err, ErrDown) != c.giveUp || time.Since(began) < reconnectFor {
				t.Errorf("%s: %v after %s", c.what, err, time.Since(began))
			}
		})
	}
}
