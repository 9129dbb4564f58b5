package mirror

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"hutch/tasks/folder"
)

const (
	// maxLoaded is how many mirrors are held in memory and watched. Others cost one walk to take up again.
	maxLoaded = 16
	// reclaimPatience is how long btrfs gets to give back the space of removed bases.
	reclaimPatience = 15 * time.Second
)

func (s *Store) all() []*mirror {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.mirrors), func(a, b *mirror) int { return b.usedAt.Compare(a.usedAt) })
}

func (s *Store) noteUse(m *mirror) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.usedAt = time.Now()
	s.recent = append(slices.DeleteFunc(s.recent, func(other *mirror) bool { return other == m }), m)
}

// unloadOldest keeps to maxLoaded, other than for mirrors that are in use.
func (s *Store) unloadOldest() {
	var oldest []*mirror
	s.mu.Lock()
	surplus := len(s.recent) - maxLoaded
	s.recent = slices.DeleteFunc(s.recent, func(m *mirror) bool {
		if len(oldest) >= surplus || !m.mu.TryLock() {
			return false
		}
		oldest = append(oldest, m)
		return true
	})
	s.mu.Unlock()
	for _, m := range oldest {
		m.unload()
		m.mu.Unlock()
	}
}

// Drop forgets the mirrors that no task has started from since a time, and that
// none is starting from now. Their folders are copied afresh if they are used again.
func (s *Store) Drop(unusedSince time.Time) error {
	manifests, err := os.ReadDir(s.dir)
	for _, e := range manifests {
		m := s.mirror(e.Name())
		if !m.mu.TryLock() {
			continue
		}
		if info, statErr := e.Info(); statErr == nil && info.ModTime().Before(unusedSince) && s.lastUse(m).Before(unusedSince) {
			m.unload()
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, e.Name())))
		}
		m.mu.Unlock()
	}
	return errors.Join(err, s.Sweep())
}

// Forget drops the mirror of a folder that is gone.
func (s *Store) Forget(f *folder.Folder) error {
	m := s.mirror(keyOf(f))
	m.mu.Lock()
	m.unload()
	err := os.RemoveAll(m.manifestPath)
	m.mu.Unlock()
	return errors.Join(err, s.Sweep())
}

func (s *Store) lastUse(m *mirror) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return m.usedAt
}
