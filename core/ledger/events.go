package ledger

import (
	"context"
	"fmt"
	"io"
	"iter"
	"time"

	"hutch/core/actionlog"
	"hutch/core/api"
	"hutch/core/index"
	"hutch/core/seal"
)

// TaskID is Find for the log, which also knows removed tasks.
func (l *Ledger) TaskID(uid uint32, ref string) (string, error) {
	if ref == Last {
		t, err := l.Find(uid, ref)
		return t.ID, err
	}
	ids, err := l.LoggedIDs(ref)
	return One(ref, ids, err)
}

// lines yields the selected lines that the log has, and moves the filter past them.
func (l *Ledger) lines(f *index.Filter) iter.Seq2[actionlog.Line, error] {
	return func(yield func(actionlog.Line, error) bool) {
		for more := true; more; {
			offsets, upTo, err := l.Offsets(*f)
			if err != nil {
				yield(actionlog.Line{}, err)
				return
			}
			for line, err := range l.log.Pick(offsets) {
				if !yield(line, err) || err != nil {
					return
				}
			}
			f.After, more = upTo, len(offsets) > 0
		}
	}
}

// History yields a task's events.
func (l *Ledger) History(task string) iter.Seq2[*api.Event, error] {
	return func(yield func(*api.Event, error) bool) {
		for line, err := range l.lines(&index.Filter{Task: task}) {
			if !yield(&line.Event, err) {
				return
			}
		}
	}
}

// Copy writes the selected lines as they are stored. When following, it calls
// flush before each wait.
func (l *Ledger) Copy(ctx context.Context, f index.Filter, follow bool, w io.Writer, flush func() error) error {
	for {
		grown := l.log.Grown()
		for line, err := range l.lines(&f) {
			if err == nil {
				_, err = w.Write(line.Raw)
			}
			if err != nil {
				return err
			}
		}
		if err := flush(); err != nil || !follow {
			return err
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return nil
		}
	}
}

// Checkpoint returns a signed checkpoint of the log as it is.
func (l *Ledger) Checkpoint() (api.Checkpoint, error) { return l.sealer.Seal() }

// Verify checks the log's file, and against another checkpoint if one is given.
func (l *Ledger) Verify(against string) (api.Verified, error) {
	l.verifying.Lock()
	defer l.verifying.Unlock()
	if _, err := l.sealer.Seal(); err != nil {
		return api.Verified{}, err
	}
	v, err := seal.Verify(l.home, against)
	if v.At = time.Now().UTC(); err == nil && against == "" {
		l.verified.Store(&v.Verified)
	}
	return v.Verified, err
}

// Verified returns what this core last found of the log, or nil.
func (l *Ledger) Verified() *api.Verified { return l.verified.Load() }

// CheckpointSince is Checkpoint with the proof that the log has only grown since it had so many events.
func (l *Ledger) CheckpointSince(events int64) (api.Checkpoint, error) {
	c, err := l.sealer.Seal()
	if err == nil && events > 0 && events <= c.Events {
		c.Proof, err = l.sealer.ProveGrowth(c, events)
	}
	return c, err
}

// Mark returns the log's present end, to follow it from.
func (l *Ledger) Mark() int64 { return l.log.Size() }

// Follow yields each event past a mark, once it is on disk, until ctx ends.
func (l *Ledger) Follow(ctx context.Context, mark int64) iter.Seq2[api.Event, error] {
	return func(yield func(api.Event, error) bool) {
		for ctx.Err() == nil {
			grown := l.log.Grown()
			for line, err := range l.log.From(mark) {
				if mark = line.End(); !yield(line.Event, err) || err != nil {
					return
				}
			}
			select {
			case <-grown:
			case <-ctx.Done():
			}
		}
	}
}

// Receipt returns a task's events with their proofs.
func (l *Ledger) Receipt(task string) (r api.Receipt, err error) {
	r = api.Receipt{Format: seal.ReceiptFormat, Task: task}
	if r.Checkpoint, err = l.sealer.Seal(); err != nil {
		return r, err
	}
	for line, err := range l.lines(&index.Filter{Task: task}) {
		if err == nil && line.Seq > r.Checkpoint.Events {
			break
		}
		var proven api.Proven
		if err == nil {
			proven, err = l.sealer.Prove(r.Checkpoint, line.Seq, line.Raw)
		}
		if err != nil {
			return r, err
		}
		r.Events = append(r.Events, proven)
	}
	if _, err := seal.CheckReceipt(r, r.Checkpoint.Key); err != nil {
		return r, fmt.Errorf("no receipt can be made: %w; see hutch log verify", err)
	}
	return r, nil
}
