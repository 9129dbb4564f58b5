package mirror

import (
	"errors"
	"slices"
	"time"

	"hutch/tasks/layer"
	"hutch/tasks/pool"
)

// MakeRoom is the pool's, but drops unused mirrors before it gives up.
func (s *Store) MakeRoom(need int64) error {
	err := s.pool.MakeRoom(need)
	if !errors.Is(err, pool.ErrFull) {
		return err
	}
	if dropErr := s.Drop(time.Now()); dropErr != nil {
		return errors.Join(err, dropErr)
	}
	for deadline := time.Now().Add(reclaimPatience); errors.Is(err, pool.ErrFull) && time.Now().Before(deadline); {
		more, reclaimErr := s.pool.Reclaim()
		if err = errors.Join(s.pool.MakeRoom(need), reclaimErr); !more {
			break
		}
	}
	return err
}

// RoomFor is MakeRoom for what changes will write.
func (s *Store) RoomFor(changes []layer.Change) error {
	var need int64
	for _, c := range changes {
		need += spaceFor(min(c.New.Size, c.New.Stored))
	}
	return s.MakeRoom(need)
}

// Sweep removes the bases that no mirror and no task needs.
func (s *Store) Sweep() error {
	ids, err := s.bases.List()
	if err != nil {
		return err
	}
	// A base passes from a pin to a manifest or a task, so look in that order.
	s.mu.Lock()
	ids = slices.DeleteFunc(ids, func(id string) bool { return s.pins[id] > 0 })
	s.mu.Unlock()
	recorded, err := recordedBases(s.dir)
	if err != nil {
		return err
	}
	used, err := s.used()
	if err != nil {
		return err
	}
	for _, id := range used {
		recorded[id] = true
	}
	for _, id := range ids {
		if !recorded[id] {
			err = errors.Join(err, s.removeUnpinned(id))
		}
	}
	return err
}

// removeUnpinned looks once more, since a mirror or a fork may have taken the base up meanwhile.
func (s *Store) removeUnpinned(id string) error {
	s.mu.Lock()
	pinned := s.pins[id] > 0
	s.mu.Unlock()
	if pinned {
		return nil
	}
	return s.bases.Remove(id)
}
