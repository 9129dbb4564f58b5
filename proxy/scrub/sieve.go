package scrub

import (
	"slices"

	"hutch/internal/limits"
)

// Sieve picks from a large set the few secrets that a text may hold, in one pass over that.
// It goes by how each form ends, since many keys start alike.
type Sieve struct {
	set   Set
	seen  [1 << 12]uint64 // a bit for the hash of each end, which spares most bytes the map
	byEnd map[uint64][]int
}

// NewSieve returns the sieve of a set.
func NewSieve(set Set) *Sieve {
	s := &Sieve{set: set, byEnd: map[uint64][]int{}}
	for i, secret := range set {
		for _, f := range secret.forms {
			var end uint64
			for _, b := range f.real {
				end = slide(end, b)
			}
			word, bit := s.mark(end)
			*word |= bit
			s.byEnd[end] = append(s.byEnd[end], i)
		}
	}
	return s
}

// slide keeps the last limits.MinSecret of a text.
func slide(end uint64, next byte) uint64 {
	return (end<<8 | uint64(next)) & (1<<(8*limits.MinSecret) - 1)
}

func (s *Sieve) mark(end uint64) (word *uint64, bit uint64) {
	hash := end * 0x9e3779b97f4a7c15 // Fibonacci hashing
	return &s.seen[hash>>52], 1 << (hash >> 46 & 63)
}

// Suspects returns, in order, the places in the set of every secret that text holds, and of some others.
func (s *Sieve) Suspects(text string) (places []int) {
	if len(s.set) == 0 {
		return nil
	}
	var end uint64
	found := map[uint64]bool{}
	for i := range len(text) {
		end = slide(end, text[i])
		if word, bit := s.mark(end); *word&bit != 0 && s.byEnd[end] != nil {
			found[end] = true
		}
	}
	for end := range found {
		places = append(places, s.byEnd[end]...)
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// Text is that of the whole set.
func (s *Sieve) Text(text string) string {
	var few Set
	for _, i := range s.Suspects(text) {
		few = append(few, s.set[i])
	}
	if few == nil {
		return text
	}
	return few.Text(text)
}
