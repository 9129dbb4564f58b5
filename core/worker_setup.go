package core

import (
	"context"
	"time"

	"hutch/core/api"
	"hutch/core/fleet"
	"hutch/core/record"
	"hutch/internal/bell"
	"hutch/internal/fault"
	"hutch/internal/limits"
)

// Join makes this box a worker, and returns once its hub has answered.
func (s *Boxes) Join(ctx context.Context, who Caller, req api.Ticket) (api.Fleet, error) {
	unlock, err := s.change(who, "join a fleet")
	if err != nil {
		return api.Fleet{}, err
	}
	defer unlock()
	ticket, err := fleet.ReadTicket(req.Ticket)
	switch {
	case err != nil:
		return api.Fleet{}, err
	case s.worker.Load() != nil:
		return api.Fleet{}, fault.Conflict.Errorf("this box is a worker already; first use: hutch box leave")
	case ticket.Hub == s.tasks.ledger.Box:
		return api.Fleet{}, fault.Invalid.Errorf("this is the hub itself; use the ticket on the other box")
	}
	if err = fleet.Try(ticket, s.tasks.ledger.Box); err == nil {
		err = s.secrets.keep(who, workerTicket, fleet.Pack(ticket))
	}
	if err == nil {
		err = s.tasks.ledger.Note(who.Name, record.Joined{Hub: ticket.Hub, Box: ticket.Name})
	}
	if err == nil {
		err = s.openWorker(ticket)
	}
	if err != nil {
		return api.Fleet{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, ticket.Lease/3)
	defer cancel()
	for worker := s.worker.Load(); !worker.Confirmed() && ctx.Err() == nil; {
		time.Sleep(10 * time.Millisecond)
	}
	return s.Get(), nil
}

// Leave makes it one no more, and ends the hub's tasks here. Any owner may.
func (s *Boxes) Leave(who Caller) (api.Fleet, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	worker := s.worker.Load()
	if worker == nil {
		return api.Fleet{}, fault.Conflict.Errorf("this box is not a worker; on a hub, use hutch box revoke or hutch box disband")
	}
	if err := s.tasks.ledger.Note(who.Name, record.Left{}); err != nil {
		return api.Fleet{}, err
	}
	s.handBack(who.Name)
	s.worker.Swap(nil).Close()
	s.unopened.Store(&api.Fleet{Hub: s.unopened.Load().Hub})
	s.guests.Drop(s.guests.Guests())
	return s.Get(), s.secrets.keep(who, workerTicket, "")
}

// handBack interrupts the guests, and gives the hub some time to fetch what they have done.
func (s *Boxes) handBack(by string) {
	worker := s.worker.Load()
	if worker == nil {
		return
	}
	worker.Leaving()
	complain("cannot log an interruption", all(s.guests.runs(), func(r *run) error { return r.stop(by, api.Interrupted) }))
	ctx, cancel := context.WithTimeout(context.Background(), limits.StopGrace+worker.Ticket().Lease/2)
	defer cancel()
	for len(s.guests.Guests()) > 0 && worker.Session() != nil && bell.Sleep(ctx, 100*time.Millisecond) {
		worker.Leaving()
	}
}
