package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"hutch/core/api"
	"hutch/internal/bell"
	"hutch/internal/fault"
	"hutch/internal/show"
)

// Host is a worker's core. The tasks that it runs for the hub are its guests.
type Host interface {
	// Handler serves the hub's calls.
	Handler() http.Handler
	Load() api.Load
	Guests() []string
	// Drop ends and removes guests.
	Drop(guests []string)
	// Alone is called when a session ends. Guests must do nothing more until the hub says so.
	Alone()
	// HasRoom reports whether a task could start now.
	HasRoom() bool
	// Claim asks the hub for a task, and reports whether that offer has been dealt with.
	Claim(ctx context.Context, s *Session, task string) bool
}

// Worker is the receiving box's end.
type Worker struct {
	ticket    Ticket
	box, core string
	host      Host
	nc        *nats.Conn
	life      context.Context
	end       context.CancelFunc
	working   sync.WaitGroup
	session   atomic.Pointer[Session]
	problem   atomic.Pointer[string]
	leaving   atomic.Bool
	confirmed atomic.Bool
	changed   bell.Bell
	hurry     chan struct{}

	replacing sync.Mutex
}

// Try fails unless NATS takes a ticket for a box, and the hub too if it is there.
func Try(t Ticket, box string) error {
	nc, err := t.connect(t.Worker, t.Credential)
	if errors.Is(err, nats.ErrAuthorization) {
		return fault.Denied.Errorf("NATS refuses that ticket, which has been revoked or is another fleet's; get a new one with hutch box invite")
	} else if err != nil {
		return fault.Busy.Errorf("no NATS server answers at %s (%w); start those, with the files of hutch box init", show.Line(strings.Join(t.Servers, ", ")), err)
	}
	defer nc.Close()
	var reply echo
	asking, _ := json.Marshal(heartbeat{Protocol: protocol, Box: box}) // it is plain data
	if answer, err := nc.Request(toHub(t.Worker, "beat"), asking, t.beat()); err == nil && json.Unmarshal(answer.Data, &reply) == nil && reply.Problem != "" {
		return fault.Denied.Errorf("%s", show.Line(reply.Problem))
	}
	return nil
}

// OpenWorker returns at once, and connects when it can.
func OpenWorker(t Ticket, box string, host Host) (w *Worker, err error) {
	w = &Worker{ticket: t, box: box, core: newID(), host: host, hurry: make(chan struct{}, 1)}
	w.problem.Store(new("the hub has not answered yet"))
	connected := func(*nats.Conn) { w.beatSoon() }
	w.nc, err = t.connect(t.Worker, t.Credential, nats.RetryOnFailedConnect(true), nats.ConnectHandler(connected), nats.ReconnectHandler(connected),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrAuthRevoked) {
				host.Drop(host.Guests())
			}
		}))
	if err != nil {
		return nil, err
	}
	if _, err := w.nc.Subscribe(toWorker(t.Worker, "conn"), func(m *nats.Msg) { w.Session().receive(m.Data, answerTo(m)) }); err != nil {
		w.nc.Close()
		return nil, err
	}
	w.life, w.end = context.WithCancel(context.Background())
	w.working.Go(w.keepBeat)
	w.working.Go(w.takeOffers)
	return w, nil
}

func (w *Worker) beatSoon() {
	bell.Nudge(w.hurry)
}

func (w *Worker) keepBeat() {
	// A timer of its own, since a write to a link that has been cut can hang.
	silence := time.AfterFunc(w.ticket.Lease/2, func() { w.replace(nil) })
	defer silence.Stop()
	for w.life.Err() == nil {
		next, asked := time.After(w.ticket.beat()), time.Now()
		reply, err := w.beat()
		if err != nil {
			reply.Problem = "the hub does not answer"
		}
		if w.problem.Store(&reply.Problem); reply.Problem == "" {
			silence.Reset(w.ticket.Lease/2 - time.Since(asked))
			s := w.Session()
			if w.confirmed.Store(s != nil && s.id == reply.Session); !w.Confirmed() {
				w.replace(newSession(reply.Session, 'w', w.ticket.Lease, carrierTo(w.nc, toHub(w.ticket.Worker, "conn")), w.host.Handler()))
				next = time.After(time.Until(asked.Add(w.ticket.beat() / 100))) // to confirm it
			}
		} else if errors.Is(err, nats.ErrNoResponders) { // it is restarting
			next = time.After(w.ticket.beat() / 4)
		}
		w.host.Drop(reply.Unwanted)
		select {
		case <-next:
		case <-w.hurry:
		case <-w.life.Done():
		}
	}
}

func (w *Worker) beat() (reply echo, err error) {
	beat := heartbeat{Protocol: protocol, Box: w.box, Core: w.core, Load: w.host.Load(), Guests: w.host.Guests(), Leaving: w.leaving.Load()}
	if s := w.Session(); s != nil {
		beat.Session = s.id
	}
	ctx, cancel := context.WithTimeout(w.life, 2*w.ticket.beat())
	defer cancel()
	data, _ := json.Marshal(beat) // it is plain data
	if data, err = carrierTo(w.nc, toHub(w.ticket.Worker, "beat"))(ctx, data); err != nil {
		return reply, err
	}
	err = json.Unmarshal(data, &reply)
	return reply, err
}

// replace stops the guests before the next session can set any going.
func (w *Worker) replace(next *Session) {
	w.replacing.Lock()
	defer w.replacing.Unlock()
	if old := w.session.Swap(nil); old != nil {
		old.end()
		w.host.Alone()
	}
	w.session.Store(next)
	w.changed.Ring()
}

// Session returns the present one, or nil.
func (w *Worker) Session() *Session { return w.session.Load() }

// Confirmed reports whether the hub knew, at the last heartbeat, that this side has its session.
func (w *Worker) Confirmed() bool { return w.confirmed.Load() }

// AwaitSession returns one once there is one, or nil when ctx ends.
func (w *Worker) AwaitSession(ctx context.Context) *Session {
	for {
		changed := w.changed.Next()
		if s := w.Session(); s != nil {
			return s
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		case <-w.life.Done():
			return nil
		}
	}
}

// Ticket returns the one that it has joined by.
func (w *Worker) Ticket() Ticket { return w.ticket }

// Problem says why it has no word from the hub, if it has none.
func (w *Worker) Problem() string { return cmp.Or(problemOf(w.nc), *w.problem.Load()) }

// Leaving tells the hub to send no more.
func (w *Worker) Leaving() {
	if w.leaving.Store(true); w.Session() != nil {
		reply, _ := w.beat() // or else it finds out later
		w.host.Drop(reply.Unwanted)
	}
}

// Close ends the session.
func (w *Worker) Close() {
	w.end()
	w.nc.Close()
	w.working.Wait()
	w.replace(nil)
}
