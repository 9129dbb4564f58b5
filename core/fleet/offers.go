package fleet

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"hutch/internal/bell"
	"hutch/internal/limits"
)

func (h *Hub) tellSoon() {
	bell.Nudge(h.untold)
}

// keepNATS gives NATS its stream and the revocations after each connection, since a server may have lost either.
func (h *Hub) keepNATS() {
	for {
		select {
		case <-h.untold:
		case <-h.life.Done():
			return
		}
		if errors.Join(h.tellRevoked(), h.makeStream()) != nil && bell.Sleep(h.life, h.keys.beat()/4) {
			h.tellSoon()
		}
	}
}

func (h *Hub) tellRevoked() error {
	_, revoked := h.Keys()
	if len(revoked) == 0 {
		return nil
	}
	account, accountErr := h.keys.account(revoked)
	user, err := newUser(h.keys.System, "system", jwt.Permissions{})
	if err = cmp.Or(err, accountErr); err != nil {
		return err
	}
	nc, err := h.keys.connect("system", user)
	if err != nil {
		return err
	}
	defer nc.Close()
	reply, err := nc.Request("$SYS.REQ.CLAIMS.UPDATE", []byte(account), h.keys.beat())
	if err == nil && gjson.GetBytes(reply.Data, "error").Exists() {
		err = errors.New("NATS did not take the account")
	}
	return err
}

// makeStream keeps the stream in memory, since the hub's log has all that it holds.
func (h *Hub) makeStream() error {
	ctx, cancel := context.WithTimeout(h.life, h.keys.Lease/3)
	defer cancel()
	if h.stalled.Load() {
		if err := h.js.DeleteStream(ctx, offerStream); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		h.stalled.Store(false)
	}
	stream, err := h.js.Stream(ctx, offerStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = h.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: offerStream, Subjects: []string{offerSubject + "*"}, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage,
			MaxMsgsPerSubject: 1, MaxAge: time.Hour, Replicas: len(h.keys.Servers),
		})
	}
	if err == nil {
		_, err = stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: offerConsumer, AckPolicy: jetstream.AckExplicitPolicy, AckWait: h.keys.Lease / 3, MaxWaiting: 2 * limits.Boxes, MaxAckPending: 2 * limits.Boxes,
		})
	}
	if err == nil {
		h.made.Ring()
	}
	return err
}

// Offer puts a task's id before the workers that have room, until ctx ends. It may reach several, so the hub decides among their claims.
func (h *Hub) Offer(ctx context.Context, task string) {
	h.offers.Add(1)
	defer func() { h.offers.Add(-1); h.moved.Store(true) }()
	for ctx.Err() == nil {
		made, wait := h.made.Next(), time.Hour/2
		try, cancel := context.WithTimeout(ctx, h.keys.beat())
		if _, err := h.js.Publish(try, offerSubject+task, nil); err != nil {
			wait = h.keys.beat() / 4
		}
		cancel()
		select {
		case <-made:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// watchOffers has the stream made anew if no offer is taken for half a lease, though a worker has room all that time.
// After the loss of a server, NATS 2.9 can leave a stream without a leader, or a consumer past its stream's end.
func (h *Hub) watchOffers() {
	for moved := time.Now(); bell.Sleep(h.life, h.keys.beat()); {
		if h.moved.Swap(false) || h.offers.Load() == 0 || !h.anyRoom() {
			moved = time.Now()
		} else if time.Since(moved) > h.keys.Lease/2 {
			moved = time.Now().Add(h.keys.Lease / 2) // the new one takes a while
			h.stalled.Store(true)
			h.tellSoon()
		}
	}
}

func (h *Hub) anyRoom() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, w := range h.workers {
		if h.up(w) && !w.load.Paused && w.load.Running+w.load.Queued < w.load.MaxRunning {
			return true
		}
	}
	return false
}

// takeOffers claims one task at a time, while there is room.
func (w *Worker) takeOffers() {
	js, _ := jetstream.New(w.nc) // only an option could fail it
	var consumer jetstream.Consumer
	for wait := time.Duration(0); bell.Sleep(w.life, wait); {
		if wait = w.ticket.beat() / 100; w.Session() == nil || w.leaving.Load() || !w.host.HasRoom() {
			continue
		}
		ctx, cancel := context.WithTimeout(w.life, 2*w.ticket.beat())
		var (
			offer jetstream.Msg
			err   error
		)
		if consumer == nil {
			consumer, err = js.Consumer(ctx, offerStream, offerConsumer)
		}
		if err == nil {
			offer, err = consumer.Next(jetstream.FetchContext(ctx))
		}
		switch cancel(); {
		case errors.Is(err, nats.ErrTimeout), errors.Is(err, context.DeadlineExceeded):
			wait = 0
		case err != nil:
			wait = w.ticket.beat() / 4
		case !w.leaving.Load() && w.host.HasRoom() && w.host.Claim(w.life, w.Session(), strings.TrimPrefix(offer.Subject(), offerSubject)):
			wait, _ = 0, offer.Ack() // or else it comes again, and is refused
		default:
			wait, _ = w.ticket.beat()/4, offer.Nak() // the same
		}
	}
}
