package desk

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"hutch/core/api"
	"hutch/core/record"
	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/show"
)

const (
	// inlineBytes is the longest text that goes in the log itself, and startBytes what it has of a longer one.
	inlineBytes, startBytes = 2 << 10, 200
	// deliveryDelay is well past an answer's way to its task, and gathers many into one event.
	deliveryDelay = time.Second
)

func sum(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}

// find returns the request that this one repeats or, if it is new, how to log it.
//
// A task that runs again makes its requests again. The nth with the same words in
// the same step is then the one that was the nth before. Within one run, the same
// words are a new request, unless they bear the same key or token, or the first never had its answer.
func (d *Desk) find(from api.Origin, words ...string) (_ *request, fresh record.Request, _ error) {
	if max(len(from.Key), len(from.Token), len(from.Step)) > limits.Key {
		return nil, fresh, fault.Invalid.Errorf("a key may have at most %d bytes; use a hash of a longer one", limits.Key)
	}
	t, digest := d.task.State(), sum(words...)
	fresh = record.Request{Slot: sum(from.Step, digest), Digest: digest, Run: t.Runs}
	if d.requests[from.Step] != nil {
		fresh.Step = from.Step
	}
	switch {
	case from.Key != "":
		fresh.Token = sum("key", from.Key)
		fresh.Slot = fresh.Token
	case from.Token != "":
		fresh.Token = sum("token", from.Token)
	}
	if r := d.byToken[fresh.Token]; r != nil && fresh.Token != "" {
		if r.Digest != digest {
			return nil, fresh, fault.Conflict.Errorf("the key %s was used for other input; send that again for its result, or use a new key", show.Name(from.Key))
		}
		if r.Run == t.Runs {
			return r, fresh, nil
		}
	}
	for _, r := range d.bySlot[fresh.Slot] {
		if r.past && from.Key == "" {
			continue
		}
		if r.Run < t.Runs {
			return r, fresh, d.record("", &record.Claimed{ID: r.ID, Token: fresh.Token, Run: t.Runs})
		}
		if r.Token == "" && fresh.Token == "" && !r.delivered && r.waiters == 0 {
			return r, fresh, nil
		}
	}
	if len(d.requests) >= limits.Requests || d.stored >= limits.RequestsBytes {
		return nil, fresh, fault.Conflict.Errorf("the task has made %d calls, questions and steps with %d bytes of text, which is the most; fork it to go on", len(d.requests), d.stored)
	}
	// Not random, so that even a box restored from before this request gives it the same key.
	fresh.ID = sum(d.box.ID, t.ID, fresh.Slot, fmt.Sprint(len(d.bySlot[fresh.Slot])))
	return nil, fresh, nil
}

// deliver waits for a request's answer, on behalf of one that has counted itself among its waiters.
func (d *Desk) deliver(ctx context.Context, r *request, ready func() (bool, error)) error {
	err := d.await(ctx, ready)
	d.mu.Lock()
	defer d.mu.Unlock()
	if r.waiters--; err != nil || ctx.Err() != nil || r.Token != "" {
		return err
	}
	if r.delivered, d.taken = true, append(d.taken, r.ID); len(d.taken) == 1 {
		time.AfterFunc(deliveryDelay, func() {
			_ = d.locked(func() error { // once the task has ended, it does not matter
				if err := d.record("", &record.Delivered{IDs: d.taken}); err != nil {
					slog.Error("cannot log a delivery", "err", err)
				}
				d.taken = nil
				return nil
			})
		})
	}
	return nil
}

func fold(text string) api.Blob {
	if len(text) <= inlineBytes {
		return api.Blob{Text: text}
	}
	return api.Blob{Text: strings.Clone(show.Cut(text, startBytes)), Bytes: len(text), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(text)))}
}

// Fold returns a text as the log has it, and has store put a long one beside the log.
func Fold(text string, store func(sum, text string) error) (api.Blob, error) {
	b := fold(text)
	if b.Whole() {
		return b, nil
	}
	return b, store(b.SHA256, text)
}

// Unfold returns all of a blob's text, which load finds by its sum if it is long.
func Unfold(b api.Blob, load func(sum string) (string, error)) (string, error) {
	if b.Whole() {
		return b.Text, nil
	}
	text, err := load(b.SHA256)
	if err == nil && fmt.Sprintf("%x", sha256.Sum256([]byte(text))) != b.SHA256 {
		return "", fmt.Errorf("the text %s is not as it was logged; restore it from a backup", b.SHA256)
	}
	return text, err
}
