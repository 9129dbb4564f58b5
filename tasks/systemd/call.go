package systemd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const (
	// callTimeout is far above any healthy reply, even in an emulated machine.
	callTimeout = 60 * time.Second
	// resultWait is how long a job may go without a result before it is asked for again.
	resultWait = time.Second
	retryPause = 20 * time.Millisecond
)

// jobFailure is the result of a job that did not succeed.
type jobFailure string

func (f jobFailure) Error() string { return fmt.Sprintf("systemd says %q", string(f)) }

var (
	errNoResult  = errors.New("systemd gave no result")
	errNoManager = errors.New("start a private systemd")
)

// call repeats a request until systemd answers it, so the request must be safe
// to repeat. Whenever systemd re-executes, as it does on an upgrade, it drops
// its connections with whatever was under way, and for a moment takes no new ones.
func (m *Manager) call(what string, request func(context.Context, *sd.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	for ; ; time.Sleep(retryPause) {
		conn, err := m.connect(ctx)
		if errors.Is(err, errNoManager) {
			return err
		}
		if err == nil {
			err = request(ctx, conn)
		}
		if err == nil {
			return nil
		}
		if isAnswer(err) || ctx.Err() != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
	}
}

func isAnswer(err error) bool {
	return errors.As(err, new(dbus.Error)) || errors.As(err, new(jobFailure))
}

func isRefusal(err error, name string) bool {
	refusal, _ := errors.AsType[dbus.Error](err)
	return strings.HasSuffix(refusal.Name, "."+name)
}

// start makes a unit if there is none of that name, and waits until it runs.
func start(ctx context.Context, conn *sd.Conn, name string, properties ...sd.Property) error {
	return job(func(done chan<- string) error {
		_, err := conn.StartTransientUnitContext(ctx, name, "fail", properties, done)
		if isRefusal(err, "UnitExists") {
			_, err = conn.StartUnitContext(ctx, name, "fail", done) // joins a start that is under way
		}
		return err
	})
}

// stop waits until a unit, if there is one of that name, has stopped.
func stop(ctx context.Context, conn *sd.Conn, name string) error {
	err := job(func(done chan<- string) error {
		_, err := conn.StopUnitContext(ctx, name, "replace", done)
		return err
	})
	if isRefusal(err, "NoSuchUnit") {
		return nil
	}
	return err
}

// job queues a systemd job and waits for it.
func job(queue func(done chan<- string) error) error {
	done := make(chan string, 1) // unbuffered, a late result would stall every job
	if err := queue(done); err != nil {
		return err
	}
	select {
	case result := <-done:
		if result != "done" {
			return jobFailure(result)
		}
		return nil
	case <-time.After(resultWait):
		return errNoResult
	}
}
