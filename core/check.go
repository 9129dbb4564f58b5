package core

import (
	"context"
	"crypto/sha256"
	"fmt"

	"hutch/core/api"
	"hutch/core/record"
	"hutch/internal/fault"
)

// check runs the command that --check names on a task's result, in a task of its own: with
// the rules and the variables, but a clean home, and no secret, tool or model. It reports whether that is logged.
func (r *run) check() bool {
	s, t := r.owner, r.snapshot()
	who := callerOf(&t)
	checker, err := s.checkerOf(&t)
	if err == nil {
		checker, err = s.Wait(context.Background(), who, checker.ID)
	}
	found := api.Evidence{Task: checker.ID, Verified: err == nil && checker.State == api.Done}
	switch {
	case s.live.isClosing():
		return false // the next core checks again
	case err != nil:
		found.Problem = "the check could not run: " + err.Error()
	case !found.Verified:
		found.Problem = fmt.Sprintf("the check exited with status %d", checker.Status())
	}
	if checker.Changes == api.Pending {
		complain("cannot set aside the changes of a check", s.setAside(who, checker.ID))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	complain("cannot log a check", r.insistLocked("", record.Checked{Evidence: found}))
	return true
}

// checkerOf starts the check of a task's last run, unless an earlier core has. One that was interrupted is not counted.
func (s *Tasks) checkerOf(t *record.Task) (api.Task, error) {
	who := callerOf(t)
	for try := 0; ; try++ {
		id := fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, "check", t.ID, t.Runs, try)))
		switch earlier, err := s.Get(who, id); {
		case fault.KindOf(err) == fault.NotFound:
			req := api.NewTask{Command: []api.Text{"sh", "-c", t.Check}, Fork: &api.Fork{Task: t.ID}, Allow: t.Allow, Combined: true}
			return s.create(context.Background(), who, req, nil, startOptions{id: id, shape: func(c *record.Created) { c.Checks = t.ID }})
		case err != nil || earlier.State != api.Interrupted:
			return earlier, err
		}
		if err := s.setAside(who, id); err != nil {
			return api.Task{}, err
		}
	}
}
