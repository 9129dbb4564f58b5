package core

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hutch/core/api"
	"hutch/core/fleet"
	"hutch/core/record"
	"hutch/internal/bell"
	"hutch/internal/fault"
	"hutch/internal/show"
	"hutch/tasks/mirror"
)

// The vault's names for a hub's keys and a worker's ticket.
const hubKeys, workerTicket = "fleet:hub", "fleet:worker"

// Boxes is this box's part in a fleet. A worker sees the files that it is sent, and runs what the hub says, so only root changes either.
type Boxes struct {
	tasks    *Tasks
	secrets  *Secrets
	listings mirror.Listings
	postings sync.Map // of *posting, by its guest's id
	guests   hosting

	changing sync.Mutex
	hub      atomic.Pointer[fleet.Hub]
	worker   atomic.Pointer[fleet.Worker]
	workers  sync.Map // the id of each, by its name
	holders  sync.Map // the box that has each, by its id
	// unopened is a part that the log has and the vault does not.
	unopened atomic.Pointer[api.Fleet]
}

// start comes once every task of the last core has been taken over, or their guests would seem unwanted.
func (s *Boxes) start() error {
	x := s.tasks.ledger.Index
	made, madeErr := x.Listed[record.Fleet]("")
	joined, joinedErr := x.Listed[record.Joined]("")
	unopened := &api.Fleet{}
	defer s.unopened.Store(unopened)
	for _, f := range made {
		if err := s.openHub(); err != nil {
			complain("cannot send tasks to other boxes", err)
			unopened.Hub = &api.Link{Servers: f.Servers, Problem: err.Error() + "; mend that and restart hutchd, or start afresh with hutch box init"}
		}
	}
	if err := errors.Join(madeErr, joinedErr, s.guests.load()); err != nil || len(joined) == 0 {
		s.guests.Drop(s.guests.Guests())
		return err
	}
	ticket, err := fleet.ReadTicket(s.stored(workerTicket))
	if err == nil {
		err = s.openWorker(ticket)
	}
	if complain("cannot take the hub's tasks", err); err != nil {
		unopened.Worker = &api.Link{Name: joined[0].Box, Hub: joined[0].Hub, Problem: "its ticket is not in the vault; mend that and restart hutchd, or join again"}
	}
	return nil
}

func (s *Boxes) stored(name string) string { return s.tasks.keys.get(name).Value }

func (s *Boxes) roll() (workers []record.Worker, revoked []string, _ error) {
	invited, err := s.tasks.ledger.Listed[record.Worker]("")
	gone, goneErr := s.tasks.ledger.Listed[record.WorkerRevoked]("")
	isGone := map[string]bool{}
	for _, f := range gone {
		isGone[f.Name] = true
	}
	for _, f := range invited {
		if isGone[f.Name] {
			revoked = append(revoked, f.Key)
		} else {
			workers = append(workers, f)
		}
	}
	return workers, revoked, errors.Join(err, goneErr)
}

func (s *Boxes) openHub() error {
	keys, keysErr := fleet.ReadKeys(s.stored(hubKeys))
	workers, revoked, err := s.roll()
	if err = cmp.Or(err, keysErr); err != nil {
		return err
	}
	var ids []string
	for _, f := range workers {
		ids = append(ids, f.Name)
		s.workers.Store(f.Box, f.Name)
	}
	hub, err := fleet.OpenHub(keys, sending{s}, ids, revoked)
	s.hub.Store(hub)
	return err
}

func (s *Boxes) openWorker(ticket fleet.Ticket) error {
	worker, err := fleet.OpenWorker(ticket, s.tasks.ledger.Box, &s.guests)
	s.worker.Store(worker)
	return err
}

func (s *Boxes) close() {
	if hub := s.hub.Load(); hub != nil {
		hub.Close()
	}
	if worker := s.worker.Load(); worker != nil {
		worker.Close()
	}
	s.guests.dropping.Wait()
}

// change keeps others from changing the fleet until unlock, if the caller may.
func (s *Boxes) change(who Caller, act string) (unlock func(), err error) {
	if !who.IsRoot() {
		return nil, fault.Denied.Errorf("only root may %s, since every user's tasks may then go there or come from there; use sudo", act)
	}
	if err := s.tasks.devices.Present(who, act); err != nil {
		return nil, err
	}
	s.changing.Lock()
	return s.changing.Unlock, nil
}

// Get describes this box's part.
func (s *Boxes) Get() api.Fleet {
	f := *cmp.Or(s.unopened.Load(), &api.Fleet{})
	if hub := s.hub.Load(); hub != nil {
		keys, _ := hub.Keys()
		f.Hub = &api.Link{Servers: keys.Servers, Problem: hub.Problem()}
	}
	if worker := s.worker.Load(); worker != nil {
		t := worker.Ticket()
		f.Worker = &api.Link{Servers: t.Servers, Name: t.Name, Hub: t.Hub, Problem: worker.Problem()}
	}
	return f
}

// Load says how busy this box is.
func (s *Boxes) Load() api.Load { return s.guests.Load() }

func noBox(name string) error {
	return fault.NotFound.Errorf("there is no box %.100s; hutch box ls lists them", show.Name(name))
}

// List returns the hub's workers, by name.
func (s *Boxes) List() []api.Box {
	list, hub := []api.Box{}, s.hub.Load()
	for name, id := range s.workers.Range {
		if hub != nil {
			p := hub.Presence(id.(string))
			list = append(list, api.Box{ID: name.(string), Up: p.Up, Seen: p.Heard, Problem: p.Problem, Load: p.Load})
		}
	}
	slices.SortFunc(list, func(a, b api.Box) int { return strings.Compare(a.ID, b.ID) })
	return list
}

// choose returns a worker that is up: the one named or, for any, the least busy.
func (s *Boxes) choose(ctx context.Context, on string) (name, id string, _ error) {
	for {
		hub := s.hub.Load()
		if hub == nil {
			return "", "", errNoFleet
		}
		up, starting := s.List(), hub.Starting()
		if on != api.OnAny {
			if up = slices.DeleteFunc(up, func(b api.Box) bool { return b.ID != on }); len(up) == 0 {
				return "", "", noBox(on)
			}
		}
		if up = slices.DeleteFunc(up, func(b api.Box) bool { return !b.Up }); len(up) > 0 {
			name = slices.MinFunc(up, func(a, b api.Box) int {
				return (a.Running + a.Queued - a.MaxRunning) - (b.Running + b.Queued - b.MaxRunning)
			}).ID
			if found, still := s.workers.Load(name); still {
				return name, found.(string), nil
			}
		}
		if !starting || !bell.Sleep(ctx, 20*time.Millisecond) {
			what := map[bool]string{true: "every box is", false: "the box " + on + " is"}[on == api.OnAny]
			return "", "", fault.Busy.Errorf("%s away%s; see hutch box ls", what, strings.TrimSuffix(", since "+hub.Problem(), ", since "))
		}
	}
}
