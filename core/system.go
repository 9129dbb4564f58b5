package core

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"hutch/core/api"
	"hutch/core/record"
	"hutch/image/boot"
	"hutch/image/feed"
	"hutch/image/slots"
	"hutch/internal/bell"
	"hutch/internal/fault"
)

// Appliance is the machine of a box that runs Hutch OS.
type Appliance struct {
	Disk     slots.Disk
	Trust    feed.Trust
	StateDir string
	// Restart has the core shut down, and the machine start again.
	Restart func(by string)
}

// System looks after that machine.
type System struct {
	*Appliance // nil on any other
	box        *Box
	life       context.Context
	end        context.CancelFunc
	working    sync.WaitGroup
	changing   sync.Mutex // the slots

	mu  sync.Mutex
	now api.System
}

var errNoAppliance = fault.NotFound.Errorf("this box does not run Hutch OS; update it as you installed it")

func openSystem(b *Box) (*System, error) {
	s := &System{Appliance: b.config.Appliance, box: b}
	if s.life, s.end = context.WithCancel(context.Background()); s.Appliance == nil {
		return s, nil
	}
	settings, err := b.Ledger.Listed[record.Updates]("")
	for _, f := range settings {
		s.now.Updates = f.Updates
	}
	if err != nil {
		return nil, err
	}
	complain("cannot tell what became of the last update", s.takeStock()) // the core must start even so
	s.working.Go(s.keepSchedule)
	return s, nil
}

func (s *System) close() {
	s.end()
	s.working.Wait()
}

func (s *System) state(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.StateDir, name)) // what is missing is empty
	return strings.TrimSpace(string(text))
}

// takeStock logs what the last boot has made of the slots.
func (s *System) takeStock() error {
	log := s.box.Ledger
	_, other, err := s.Disk.Entries()
	kept, keptErr := log.Listed[record.ReleaseKept]("")
	left, leftErr := log.Listed[record.ReleaseLeft]("")
	if err = errors.Join(err, keptErr, leftErr); err != nil {
		return err
	}
	if len(kept) == 0 || kept[0].Release != s.Disk.Release {
		if err := log.Note("", record.ReleaseKept{Release: s.Disk.Release}); err != nil {
			return err
		}
	}
	if len(left) > 0 && left[0].Release > s.Disk.Release {
		s.now.Failed = &left[0].Failure
	}
	if other.State != slots.Tried || other.Tries == 0 {
		return nil
	}
	s.now.Failed = &api.Failure{Release: other.Release, Why: cmp.Or(s.state(boot.TrialFile(other.Release)), "it did not get as far as its check: it crashed, hung or lost power, or its files were damaged")}
	if len(left) > 0 && left[0].Failure == *s.now.Failed {
		return nil
	}
	return log.Note("", record.ReleaseLeft{Failure: *s.now.Failed})
}

// Get describes the system.
func (s *System) Get() (api.System, error) {
	if s.Appliance == nil {
		return api.System{}, errNoAppliance
	}
	s.mu.Lock()
	now := s.now
	s.mu.Unlock()
	now.Release, now.Version, now.Protection, now.UnsavedKey = s.Disk.Release, api.Version, s.state(boot.ProtectionFile), s.state(boot.RecoveryKeyFile) != ""
	_, other, err := s.Disk.Entries()
	if other.State == slots.Untried {
		now.Next = other.Release
	} else if other.Release < now.Release {
		now.Older = other.Release
	}
	return now, err
}

func (s *System) change(edit func(*api.System)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.now)
}

// may fails unless the caller may do something to the machine.
func (s *System) may(who Caller, act string) error {
	if s.Appliance == nil {
		return errNoAppliance
	}
	return s.box.Devices.Guard(who, act)
}

// RecoveryKey returns the key that opens the disk without the TPM, until it has been forgotten.
func (s *System) RecoveryKey(who Caller) (api.Key, error) {
	if err := s.may(who, "see the recovery key"); err != nil {
		return api.Key{}, err
	}
	if key := s.state(boot.RecoveryKeyFile); key != "" {
		return api.Key{Key: key}, nil
	}
	return api.Key{}, fault.NotFound.Errorf("the box has no recovery key to show: it has been saved, or the disk is not encrypted")
}

// ForgetKey is for an owner who has saved it.
func (s *System) ForgetKey(who Caller) (api.System, error) {
	if _, err := s.RecoveryKey(who); err != nil {
		return api.System{}, err
	}
	if err := s.box.Ledger.Note(who.Name, record.KeyForgotten{}); err != nil {
		return api.System{}, err
	}
	if err := os.Remove(filepath.Join(s.StateDir, boot.RecoveryKeyFile)); err != nil {
		return api.System{}, err
	}
	return s.Get()
}

// GoBack has the box try its older release, once no task runs.
func (s *System) GoBack(who Caller) (api.System, error) {
	unlock, err := s.claim(who, "go back to an older release")
	if err != nil {
		return api.System{}, err
	}
	defer unlock()
	if _, err := s.Disk.GoBack(); err != nil {
		return api.System{}, err
	}
	err = s.box.Ledger.Note(who.Name, record.ReleaseLeft{Release: s.Disk.Release, Why: who.Name + " went back from it"})
	s.restartWhenIdle(who)
	now, getErr := s.Get()
	return now, cmp.Or(err, getErr)
}

func (s *System) claim(who Caller, act string) (unlock func(), err error) {
	if err := s.may(who, act); err != nil {
		return nil, err
	}
	if !s.changing.TryLock() {
		return nil, fault.Conflict.Errorf("an update is being installed; wait for that")
	}
	return s.changing.Unlock, nil
}

// RestartNow interrupts every task.
func (s *System) RestartNow(who Caller) (api.System, error) {
	if err := s.may(who, "restart the box"); err != nil {
		return api.System{}, err
	}
	defer s.restart(who)
	return s.Get()
}

func (s *System) restart(who Caller) {
	complain("cannot log a restart", s.box.Ledger.Note(who.Name, record.Restarting{}))
	s.Restart(who.Name)
}

// restartWhenIdle leaves a box that needs its passphrase to its owner, who would have to be there.
func (s *System) restartWhenIdle(who Caller) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.now.Restarts || s.state(boot.ProtectionFile) == boot.ByPassphrase {
		return
	}
	s.now.Restarts = true
	s.working.Go(func() {
		for bell.Sleep(s.life, 2*time.Second) { // at least once, so that whoever watches the update sees it end
			if !s.changing.TryLock() { // a later release is being written
				continue
			}
			if s.box.Tasks.live.closeIfIdle() {
				s.restart(who)
				return
			}
			s.changing.Unlock()
		}
	})
}

// Reset has the next boot, which is now, erase the box.
func (s *System) Reset(who Caller, req api.Reset) (api.System, error) {
	unlock, err := s.claim(who, "erase the box")
	if err != nil {
		return api.System{}, err
	}
	defer unlock()
	if strings.TrimSpace(req.Box) != s.box.Ledger.Box {
		return api.System{}, fault.Invalid.Errorf("this erases every task, workspace, key and device, for good; to go on, give the box's id, %s", s.box.Ledger.Box)
	}
	if err := s.Disk.Label(slots.NewData); err != nil {
		return api.System{}, err
	}
	return s.RestartNow(who)
}
