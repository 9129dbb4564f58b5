package lines

import (
	"math"
	"slices"
	"strings"
)

// Resolver returns the lines for a place that both sides changed differently.
type Resolver func(mine, theirs []string) []string

// Merge carries into mine the changes that turned base into theirs. As in git,
// changes that overlap or touch are a conflict unless they are the same.
func Merge(base, mine, theirs []string, resolve Resolver) (merged []string, conflicts int) {
	sides := [2]*side{{hunks: Diff(base, mine)}, {hunks: Diff(base, theirs)}}
	at := 0
	for len(sides[0].hunks)+len(sides[1].hunks) > 0 {
		from := min(sides[0].nextChange(), sides[1].nextChange())
		starts := [2]int{from + sides[0].shift, from + sides[1].shift}
		to := from
		for min(sides[0].nextChange(), sides[1].nextChange()) <= to {
			to = sides[1].absorb(sides[0].absorb(to))
		}
		was, a, b := base[from:to], mine[starts[0]:to+sides[0].shift], theirs[starts[1]:to+sides[1].shift]
		switch {
		case slices.Equal(a, was):
			a = b
		case !slices.Equal(b, was) && !slices.Equal(a, b):
			conflicts++
			a = resolve(a, b)
		}
		merged, at = append(append(merged, base[at:from]...), a...), to
	}
	return append(merged, base[at:]...), conflicts
}

// side is one edited text, and the changes of it that are still to be merged.
type side struct {
	hunks []Hunk
	shift int // from a line of the base to the same line here
}

func (s *side) nextChange() int {
	if len(s.hunks) == 0 {
		return math.MaxInt
	}
	return s.hunks[0].A
}

// absorb takes the changes that start by line to of the base, and returns where they end.
func (s *side) absorb(to int) int {
	for ; s.nextChange() <= to; s.hunks = s.hunks[1:] {
		to, s.shift = max(to, s.hunks[0].EndA), s.hunks[0].EndB-s.hunks[0].EndA
	}
	return to
}

// Markers resolves a conflict by writing both sides, as git does.
func Markers(theirName string) Resolver {
	return func(mine, theirs []string) []string {
		end := "\n"
		if both := slices.Concat(mine, theirs); strings.HasSuffix(both[0], "\r\n") {
			end = "\r\n"
		}
		marked := slices.Concat([]string{"<<<<<<< mine"}, mine, []string{"======="}, theirs, []string{">>>>>>> " + theirName})
		for i, line := range marked {
			if !strings.HasSuffix(line, "\n") {
				marked[i] += end
			}
		}
		return marked
	}
}
