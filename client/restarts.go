package client

import (
	"errors"
	"net"
	"time"
)

// reconnectFor is how long a client waits for a core that is being restarted.
const reconnectFor = 30 * time.Second

// AcrossRestarts repeats a call for as long as the core is only briefly down.
func AcrossRestarts(call func() error) error {
	for down := (time.Time{}); ; time.Sleep(100 * time.Millisecond) {
		began := time.Now()
		err := call()
		silence, _ := errors.AsType[net.Error](err)
		if wasUp := time.Since(began) > time.Second && (silence == nil || !silence.Timeout()); wasUp || down.IsZero() {
			down = time.Now()
		}
		if !errors.Is(err, ErrDown) || time.Since(down) > reconnectFor {
			return err
		}
	}
}

// Insist is Call across restarts of the core, for a request that is safe to repeat.
func (c Client) Insist[Out any](method, path string, in any) (out Out, err error) {
	err = AcrossRestarts(func() error { out, err = c.Call[Out](method, path, in); return err })
	return out, err
}
