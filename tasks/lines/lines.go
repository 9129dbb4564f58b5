// Package lines compares text line by line.
package lines

import (
	"bytes"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"
)

const (
	// Sniffed is how much of a file IsText looks at.
	Sniffed = 8000
	// patience bounds the search for a short diff. Past it the diff is still right, but longer.
	patience = 2 * time.Second
)

// IsText applies git's test: no NUL near the start.
func IsText(data []byte) bool { return bytes.IndexByte(data[:min(len(data), Sniffed)], 0) < 0 }

// Split returns the lines of text, each with its line feed.
func Split(text []byte) []string { return slices.Collect(strings.Lines(string(text))) }

// Hunk says that a[A:EndA] became b[B:EndB].
type Hunk struct{ A, EndA, B, EndB int }

// Diff returns the hunks that turn a into b, in order and never adjacent.
func Diff(a, b []string) (hunks []Hunk) {
	var nextA, nextB int
	match := func(i, j int) {
		if i > nextA || j > nextB {
			hunks = append(hunks, Hunk{nextA, i, nextB, j})
		}
		nextA, nextB = i+1, j+1
	}
	codesA, codesB, atA, atB := encode(a, b)
	differ := diffmatchpatch.New()
	differ.DiffTimeout = patience
	for _, d := range differ.DiffMainRunes(codesA, codesB, false) {
		n := utf8.RuneCountInString(d.Text)
		if d.Type == diffmatchpatch.DiffEqual {
			for k := range n {
				if a[atA[k]] == b[atB[k]] { // codes repeat past a million distinct lines
					match(atA[k], atB[k])
				}
			}
		}
		if d.Type != diffmatchpatch.DiffInsert {
			atA = atA[n:]
		}
		if d.Type != diffmatchpatch.DiffDelete {
			atB = atB[n:]
		}
	}
	match(len(a), len(b))
	return slide(a, b, hunks)
}

// slide moves each pure insertion or deletion as far down as repeated lines
// allow, as git does, so that one edit has one place however it was found.
func slide(a, b []string, hunks []Hunk) (slid []Hunk) {
	for i := 0; i < len(hunks); i++ {
		h := hunks[i]
		for h.EndA < len(a) && h.EndB < len(b) && (h.A == h.EndA || h.B == h.EndB) && a[h.A] == b[h.B] {
			h = Hunk{h.A + 1, h.EndA + 1, h.B + 1, h.EndB + 1}
			if i+1 < len(hunks) && hunks[i+1].A == h.EndA {
				i++
				h.EndA, h.EndB = hunks[i].EndA, hunks[i].EndB
			}
		}
		slid = append(slid, h)
	}
	return slid
}

// encode gives a rune to each line that both sides have, and says where each
// rune's line is. Leaving out the others makes a rewrite cheap.
func encode(a, b []string) (codesA, codesB []rune, atA, atB []int) {
	const first, count = 0x10000, 0x100000 // the planes that have no invalid runes
	codes := make(map[string]rune, len(a))
	for _, line := range a {
		codes[line] = 0
	}
	var shared rune
	for i, line := range b {
		code, inA := codes[line]
		if !inA {
			continue
		}
		if code == 0 {
			code = first + shared%count
			codes[line] = code
			shared++
		}
		codesB, atB = append(codesB, code), append(atB, i)
	}
	for i, line := range a {
		if code := codes[line]; code != 0 {
			codesA, atA = append(codesA, code), append(atA, i)
		}
	}
	return codesA, codesB, atA, atB
}
