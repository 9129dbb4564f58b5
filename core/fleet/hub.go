package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"hutch/core/api"
	"hutch/internal/bell"
	"hutch/internal/limits"
	"hutch/internal/show"
)

// Sender is the hub's core.
type Sender interface {
	// Handler serves one worker's calls.
	Handler(worker string) http.Handler
	// Holds reports whether a box may use a worker's ticket. If it has come to stay and is the first, no other may from then on.
	Holds(worker, box string, stays bool) bool
	// Wants reports whether a worker is still to have a guest.
	Wants(worker, guest string) bool
}

// Hub is the sending box's end.
type Hub struct {
	keys    Keys
	sender  Sender
	nc      *nats.Conn
	js      jetstream.JetStream
	life    context.Context
	end     context.CancelFunc
	working sync.WaitGroup
	untold  chan struct{} // NATS may not know of every revocation

	opened time.Time

	offers         atomic.Int64
	moved, stalled atomic.Bool
	made           bell.Bell

	mu      sync.Mutex
	workers map[string]*member
	revoked []string
	since   time.Time // from when silence is a worker's own
}

type member struct {
	session   *Session
	confirmed bool // the worker has the session too
	leaving   bool
	cores     []string // the last few, of which only the newest counts
	heard     time.Time
	load      api.Load
	problem   string
}

// OpenHub returns at once, and connects when it can.
func OpenHub(keys Keys, sender Sender, workers, revoked []string) (h *Hub, err error) {
	h = &Hub{keys: keys, sender: sender, workers: map[string]*member{}, revoked: revoked, since: time.Now(), opened: time.Now(), untold: make(chan struct{}, 1)}
	for _, id := range workers {
		h.workers[id] = &member{}
	}
	user, err := newUser(keys.Account, "hub", jwt.Permissions{})
	if err != nil {
		return nil, err
	}
	connected := func(*nats.Conn) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.since = time.Now()
		h.tellSoon()
	}
	if h.nc, err = keys.connect("hub", user, nats.RetryOnFailedConnect(true), nats.ConnectHandler(connected), nats.ReconnectHandler(connected)); err != nil {
		return nil, err
	}
	h.life, h.end = context.WithCancel(context.Background())
	_, beatErr := h.nc.Subscribe(toHub("*", "beat"), fromWorker(h.hear))
	_, connErr := h.nc.Subscribe(toHub("*", "conn"), fromWorker(h.receive))
	if h.js, err = jetstream.New(h.nc); cmp.Or(err, beatErr, connErr) != nil {
		h.Close()
		return nil, cmp.Or(err, beatErr, connErr)
	}
	h.working.Go(h.watch)
	h.working.Go(h.keepNATS)
	h.working.Go(h.watchOffers)
	return h, nil
}

// fromWorker drops a request whose answer would go to anyone but its sender.
func fromWorker(handle func(worker string, m *nats.Msg)) nats.MsgHandler {
	return func(m *nats.Msg) {
		if parts := strings.Split(m.Subject, "."); len(parts) == 3 && strings.HasPrefix(m.Reply, inboxOf(parts[1])+".") {
			handle(parts[1], m)
		}
	}
}

func answerTo(m *nats.Msg) func(string) {
	return func(text string) { _ = m.Respond([]byte(text)) } // without it, the request comes again
}

func (h *Hub) receive(worker string, m *nats.Msg) {
	var s *Session
	h.mu.Lock()
	if w := h.workers[worker]; w != nil {
		s = w.session
	}
	h.mu.Unlock()
	s.receive(m.Data, answerTo(m))
}

func (h *Hub) hear(worker string, m *nats.Msg) {
	var beat heartbeat
	if json.Unmarshal(m.Data, &beat) != nil || len(beat.Box)+len(beat.Core) > limits.DeviceName {
		return
	}
	var reply echo
	switch {
	case beat.Protocol != protocol:
		reply = h.trouble(worker, "the hub and the worker have versions of Hutch that cannot work together; upgrade the older")
	case !h.sender.Holds(worker, beat.Box, beat.Core != ""):
		reply.Problem = "another box has joined by that ticket; get one for this box with hutch box invite"
	case beat.Core != "":
		reply = h.note(worker, beat)
	}
	for _, guest := range beat.Guests {
		if reply.Problem == "" && !h.sender.Wants(worker, guest) || reply.Problem == problemRevoked {
			reply.Unwanted = append(reply.Unwanted, guest)
		}
	}
	data, _ := json.Marshal(reply) // it is plain data
	answerTo(m)(string(data))
}

const problemRevoked = "the hub has revoked this box"

func (h *Hub) trouble(worker, problem string) echo {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w := h.workers[worker]; w != nil {
		w.problem = problem
	}
	return echo{Problem: problem}
}

func (h *Hub) note(worker string, beat heartbeat) echo {
	h.mu.Lock()
	defer h.mu.Unlock()
	w := h.workers[worker]
	if w == nil {
		return echo{Problem: problemRevoked}
	}
	const remembered = 8
	if i := slices.Index(w.cores, beat.Core); i < 0 {
		w.cores = append(w.cores[max(len(w.cores)-remembered, 0):], beat.Core)
	} else if i < len(w.cores)-1 {
		return echo{Problem: "a copy of this box has taken its place; on the copy, use hutch box leave, and then restart hutchd here"}
	}
	w.problem = ""
	beat.Load.Version = show.Line(show.Cut(beat.Load.Version, limits.DeviceName))
	w.heard, w.load, w.leaving = time.Now(), beat.Load, beat.Leaving
	if w.confirmed = w.session != nil && w.session.id == beat.Session; !w.confirmed {
		w.drop()
		w.session = newSession(newID(), 'h', h.keys.Lease, carrierTo(h.nc, toWorker(worker, "conn")), h.sender.Handler(worker))
	}
	return echo{Session: w.session.id}
}

func (w *member) drop() {
	if w.session != nil {
		w.session.end()
	}
	w.session, w.confirmed = nil, false
}

// watch ends the sessions of workers that have fallen silent.
func (h *Hub) watch() {
	for bell.Sleep(h.life, h.keys.beat()) {
		connected := h.nc.IsConnected()
		h.mu.Lock()
		if !connected {
			h.since = time.Now()
		}
		for _, w := range h.workers {
			if time.Since(w.heard) > h.keys.Lease {
				w.drop()
			}
		}
		h.mu.Unlock()
	}
}

// Presence is what the hub knows of a worker.
type Presence struct {
	// Session is nil while there is none. It may be cut for a while, and then go on.
	Session *Session
	// Up says that it has just been heard. Lost says that it has stopped its guests by now, if it runs at all.
	Up, Lost bool
	Core     string // changes when the worker's does
	Heard    time.Time
	Load     api.Load
	Problem  string
}

// Presence returns a worker's. While the hub itself is cut off from NATS, none is lost.
func (h *Hub) Presence(worker string) Presence {
	h.mu.Lock()
	defer h.mu.Unlock()
	w := h.workers[worker]
	if w == nil {
		return Presence{Lost: true}
	}
	p := Presence{Heard: w.heard, Load: w.load, Problem: w.problem, Lost: h.lost(w)}
	if w.confirmed {
		p.Session, p.Up, p.Core = w.session, h.up(w), w.cores[len(w.cores)-1]
	}
	return p
}

// Deserted reports whether every worker is lost.
func (h *Hub) Deserted() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, w := range h.workers {
		if !h.lost(w) {
			return false
		}
	}
	return true
}

func (h *Hub) up(w *member) bool {
	return w.confirmed && !w.leaving && time.Since(w.heard) < h.keys.Lease/3
}

func (h *Hub) lost(w *member) bool {
	return min(time.Since(w.heard), time.Since(h.since)) > h.keys.Lease
}

// Starting reports whether the hub has not yet had the time to hear from every worker that is there.
func (h *Hub) Starting() bool {
	connected := h.nc.IsConnected()
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Since(h.opened) < h.keys.Lease/3 || connected && time.Since(h.since) < h.keys.Lease/3
}

// Problem says why the hub is not connected, if it is not.
func (h *Hub) Problem() string { return problemOf(h.nc) }

// Keys returns the hub's, and the keys of the workers that it has revoked.
func (h *Hub) Keys() (_ Keys, revoked []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.keys, h.revoked
}

// Admit lets a worker in.
func (h *Hub) Admit(worker string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.workers[worker] = &member{}
}

// Revoke refuses a worker at once, and has NATS refuse its key as soon as that can be told.
func (h *Hub) Revoke(worker, key string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w := h.workers[worker]; w != nil {
		w.drop()
	}
	delete(h.workers, worker)
	h.revoked = append(slices.Clip(h.revoked), key)
	h.tellSoon()
}

// Close ends every session.
func (h *Hub) Close() {
	h.end()
	h.nc.Close()
	h.working.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, w := range h.workers {
		w.drop()
	}
}
