package desk

import (
	"hutch/internal/show"

	"cmp"

	"hutch/core/api"
	"hutch/core/record"
	"hutch/internal/fault"
	"hutch/internal/limits"
)

// StartStep returns a step, which has ended already if an earlier run of the task got through it.
func (d *Desk) StartStep(s api.NewStep) (step api.Step, err error) {
	if s.Name == "" || len(s.Name) > limits.Name {
		return step, fault.Invalid.Errorf("a step's name has from 1 to %d bytes; give a short one", limits.Name)
	}
	err = d.locked(func() error {
		r, fresh, err := d.find(s.Origin, append([]string{"step", s.Name}, api.Convert[string](s.Command)...)...)
		switch {
		case err != nil:
			return err
		case (r == nil || r.step.Ended.IsZero()) && len(d.task.State().Checkpoints) >= limits.Checkpoints:
			return fault.Conflict.Errorf("the task has %d steps and checkpoints, which is the most; make its steps larger", limits.Checkpoints)
		case r == nil:
			if err := d.record("", &record.StepStarted{Request: fresh, Name: d.box.Clean(s.Name)}); err != nil {
				return err
			}
			r = d.requests[fresh.ID]
		}
		step, r.delivered = *r.step, true
		return nil
	})
	return step, err
}

// FinishStep returns once a step's end and the task's files are on disk. An agent's turn gets its whole name only now.
func (d *Desk) FinishStep(end api.Step) (step api.Step, err error) {
	id, exitCode := end.ID, end.ExitCode
	err = d.locked(func() error {
		r := d.requests[id]
		if r == nil || r.step == nil || exitCode < 0 || exitCode > 255 {
			return fault.Invalid.Errorf("name a step that has started, and an exit code from 0 to 255")
		}
		if r.step.Ended.IsZero() {
			facts := []record.Fact{&record.StepFinished{ID: id, Name: cmp.Or(show.Cut(d.box.Clean(end.Name), limits.Name), r.step.Name), ExitCode: exitCode}}
			if err := d.task.Checkpoint(facts...); err != nil {
				return err
			}
			d.applyAll("", facts)
		}
		step = *r.step
		return nil
	})
	return step, err
}
