package core

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"hutch/core/api"
	"hutch/core/fleet"
	"hutch/core/ledger"
	"hutch/core/parse"
	"hutch/core/record"
	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/show"
)

// Init makes this box a hub, and returns the files for its NATS servers. For one that is a hub of those, it only returns them again.
func (s *Boxes) Init(who Caller, req api.NewFleet) ([]api.ConfigFile, error) {
	unlock, err := s.change(who, "make a fleet")
	if err != nil {
		return nil, err
	}
	defer unlock()
	lease, err := parse.Duration(cmp.Or(req.Lease, limits.Lease))
	if err != nil || lease < limits.ShortestLease || lease > limits.LongestLease {
		return nil, fault.Invalid.Errorf("--lease takes a time from %s to %s", limits.ShortestLease, limits.LongestLease)
	}
	keys, err := fleet.NewKeys(req.Servers, lease)
	if err != nil {
		return nil, err
	}
	if hub := s.hub.Load(); hub != nil {
		had, revoked := hub.Keys()
		if !slices.Equal(had.Servers, keys.Servers) || req.Lease != "" && had.Lease != lease {
			return nil, fault.Conflict.Errorf("this box is the hub of a fleet at %s, with a lease of %s; to change either, start with hutch box disband", strings.Join(had.Servers, " "), had.Lease)
		}
		return had.Config(req.Folder, revoked)
	}
	files, err := keys.Config(req.Folder, nil)
	if err == nil {
		err = s.revokeAll(who) // of a fleet whose keys were lost
	}
	if err == nil {
		err = s.secrets.keep(who, hubKeys, fleet.Pack(keys))
	}
	if err == nil {
		err = s.tasks.ledger.Note(who.Name, record.Fleet{Servers: keys.Servers})
	}
	if err != nil {
		return nil, err
	}
	return files, s.openHub()
}

func (s *Boxes) revokeAll(who Caller) error {
	workers, _, err := s.roll()
	for _, f := range workers {
		err = cmp.Or(err, s.revoke(who, f))
	}
	return err
}

// Disband revokes every worker, and forgets the fleet's keys.
func (s *Boxes) Disband(who Caller) (api.Fleet, error) {
	unlock, err := s.change(who, "disband the fleet")
	if err != nil {
		return api.Fleet{}, err
	}
	defer unlock()
	hub := s.hub.Load()
	if hub == nil {
		return api.Fleet{}, errNoFleet
	}
	if n := s.countAway(); n > 0 {
		return api.Fleet{}, fault.Conflict.Errorf("%s on other boxes would be interrupted; wait for that, or use hutch stop", show.Count(n, "task"))
	}
	if err := s.revokeAll(who); err != nil {
		return api.Fleet{}, err
	}
	if err := s.tasks.ledger.Note(who.Name, record.FleetEnded{}); err != nil {
		return api.Fleet{}, err
	}
	s.hub.Swap(nil).Close()
	s.unopened.Store(&api.Fleet{Worker: s.unopened.Load().Worker})
	return s.Get(), s.secrets.keep(who, hubKeys, "")
}

var (
	errNoFleet = fault.Conflict.Errorf("this box has no workers to send tasks to; start with hutch box init")
	boxName    = regexp.MustCompile(fmt.Sprintf(`^[A-Za-z0-9][A-Za-z0-9._-]{0,%d}$`, limits.ShortName-1))
)

// Invite returns the ticket of a new worker, which the hub does not keep.
func (s *Boxes) Invite(who Caller, name string) (api.Ticket, error) {
	unlock, err := s.change(who, "invite a box")
	if err != nil {
		return api.Ticket{}, err
	}
	defer unlock()
	hub := s.hub.Load()
	workers := 0
	for range s.workers.Range {
		workers++
	}
	switch _, taken := s.workers.Load(name); {
	case hub == nil:
		return api.Ticket{}, errNoFleet
	case !boxName.MatchString(name) || name == api.OnAny || name == api.OnHere:
		return api.Ticket{}, fault.Invalid.Errorf("%.100s cannot name a box; use up to %d letters, digits, dots, - and _, and neither any nor here", show.Name(name), limits.ShortName)
	case taken:
		return api.Ticket{}, fault.Conflict.Errorf("there is a box %s already; for a new ticket, first use: hutch box revoke %[1]s", name)
	case workers >= limits.Boxes:
		return api.Ticket{}, fault.Conflict.Errorf("a hub has at most %d workers; revoke some", limits.Boxes)
	}
	keys, _ := hub.Keys()
	id := ledger.NewID()
	ticket, key, err := keys.Invite(s.tasks.ledger.Box, name, id)
	if err == nil {
		err = s.tasks.ledger.Note(who.Name, record.Worker{Name: id, Box: name, Key: key})
	}
	if err != nil {
		return api.Ticket{}, err
	}
	hub.Admit(id)
	s.workers.Store(name, id)
	return api.Ticket{Ticket: fleet.Pack(ticket)}, nil
}

// Revoke refuses a worker from now on, which interrupts its tasks. Any owner may, and it holds even if it cannot be logged.
func (s *Boxes) Revoke(who Caller, name string) (api.Box, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	workers, _, err := s.roll()
	i := slices.IndexFunc(workers, func(f record.Worker) bool { return f.Box == name })
	if i < 0 {
		return api.Box{}, cmp.Or(err, noBox(name))
	}
	return api.Box{ID: name}, s.revoke(who, workers[i])
}

func (s *Boxes) revoke(who Caller, f record.Worker) error {
	if hub := s.hub.Load(); hub != nil {
		hub.Revoke(f.Name, f.Key)
	}
	s.workers.Delete(f.Box)
	return s.tasks.ledger.Note(who.Name, record.WorkerRevoked{Name: f.Name, Box: f.Box})
}
