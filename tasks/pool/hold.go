package pool

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// heldMark ends the name of a volume that only a hold keeps. It stays on its shelf, since a sealed one cannot leave that.
const heldMark = "~held"

// holding is the state of a pool whose volumes a backup is reading.
type holding struct {
	sync.Mutex
	shelves []Shelf
}

// Hold keeps each volume of the shelf for OpenHeld until release, even if it is removed. There is one hold at a time.
func (s Shelf) Hold() (release func() error) {
	h := &s.pool.holding
	h.Lock()
	defer h.Unlock()
	h.shelves = append(h.shelves, s)
	return func() error {
		h.Lock()
		h.shelves = slices.DeleteFunc(h.shelves, func(other Shelf) bool { return other == s })
		h.Unlock()
		return s.dropHeld()
	}
}

func (s Shelf) dropHeld() error {
	names, err := s.names()
	for _, name := range names {
		if strings.HasSuffix(name, heldMark) {
			err = errors.Join(err, s.destroy(name))
		}
	}
	return err
}

// ifHeld calls do if the shelf is held, and has not put a volume aside yet. It reports whether it did.
func (s Shelf) ifHeld(id string, do func() error) (bool, error) {
	h := &s.pool.holding
	h.Lock()
	defer h.Unlock()
	if !slices.Contains(h.shelves, s) {
		return false, nil
	}
	if _, missing := s.pool.root.Lstat(s.Path(id + heldMark)); missing == nil {
		return false, nil
	}
	return true, skipMissing(do())
}

// Remove deletes a volume at once; its space comes back in the background. A missing one is no error.
func (s Shelf) Remove(id string) error {
	held, err := s.ifHeld(id, func() error { return s.rename(id, id+heldMark, unix.RENAME_NOREPLACE) })
	if held {
		return err
	}
	return s.destroy(id)
}

func (s Shelf) copyAside(id string) error {
	v, err := s.Open(id)
	if err != nil {
		return err
	}
	defer v.Close()
	return s.Snapshot(v, id+heldMark)
}

// HoldAsItIs is for a volume that is being written to.
func (s Shelf) HoldAsItIs(id string) error {
	_, err := s.ifHeld(id, func() error { return s.copyAside(id) })
	return err
}

// BeforeWriting is for a volume that has been at rest. A hold keeps the original, which may be open, and the id goes to a copy.
func (s Shelf) BeforeWriting(id string) error {
	_, err := s.ifHeld(id, func() error {
		if err := s.copyAside(id); err != nil {
			return err
		}
		return s.Swap(id, id+heldMark)
	})
	return err
}

// Held is List with the volumes that only the hold keeps.
func (s Shelf) Held() ([]string, error) {
	s.pool.holding.Lock()
	defer s.pool.holding.Unlock()
	ids, err := s.names()
	for i := range ids {
		ids[i] = strings.TrimSuffix(ids[i], heldMark)
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// OpenHeld opens a volume as the hold has it.
func (s Shelf) OpenHeld(id string) (*Volume, error) {
	s.pool.holding.Lock()
	defer s.pool.holding.Unlock()
	v, err := s.Open(id + heldMark)
	if errors.Is(err, os.ErrNotExist) {
		return s.Open(id)
	}
	return v, err
}
