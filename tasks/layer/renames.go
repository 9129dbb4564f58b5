package layer

import (
	"crypto/sha256"
	"io"
	"iter"
	"strings"

	"hutch/internal/limits"
)

// Renames pairs files and links that were added with deleted ones of the same
// content. It returns the deletion for each such added path.
func (s *Sources) Renames(changes []Change) (map[string]Change, error) {
	var added []*Change
	deleted, sizes := map[string]Change{}, map[int64]bool{}
	for i, c := range changes {
		switch {
		case c.Old.Kind == Dir || c.New.Kind == Dir:
		case c.Old.Kind == None:
			added = append(added, &changes[i])
		case c.New.Kind == None:
			deleted[c.Path] = c
		}
	}
	renames := map[string]Change{}
	for _, c := range added {
		// In a renamed folder, a file that was not touched is still the base's.
		if from, ok := deleted[c.New.At]; ok && c.New.Source == InBase {
			renames[c.Path] = from
			delete(deleted, from.Path)
		} else {
			sizes[c.New.Size] = true
		}
	}
	byContent, gone := map[string][]Change{}, map[int64]bool{}
	for _, c := range changes {
		if _, ok := deleted[c.Path]; ok && sizes[c.Old.Size] {
			key, err := s.fingerprint(c.Old)
			if err != nil {
				return nil, err
			}
			byContent[key], gone[c.Old.Size] = append(byContent[key], c), true
		}
	}
	for _, c := range added {
		if _, paired := renames[c.Path]; paired || !gone[c.New.Size] {
			continue
		}
		key, err := s.fingerprint(c.New)
		if err != nil {
			return nil, err
		}
		if same := byContent[key]; key != "" && len(same) > 0 {
			renames[c.Path], byContent[key] = same[0], same[1:]
		}
	}
	return renames, nil
}

// fingerprint is empty for content that says nothing of where it came from.
func (s *Sources) fingerprint(e Entry) (string, error) {
	if e.Kind == Link {
		return "link " + e.Target, nil
	}
	if e.Size == 0 || e.Size > limits.RenamedFile {
		return "", nil
	}
	f, _, err := s.Open(e)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return string(sum.Sum([]byte("file "))), err
}

// Listed returns the changes that a person would count. A rename is one, and a
// folder that is added or removed is one only if nothing in it is.
func Listed(changes []Change, renames map[string]Change) iter.Seq[Change] {
	moved := make(map[string]bool, len(renames))
	for _, from := range renames {
		moved[from.Path] = true
	}
	return func(yield func(Change) bool) {
		for i, c := range changes {
			implied := i+1 < len(changes) && strings.HasPrefix(changes[i+1].Path, c.Path+"/") && (c.Old.Kind == None || c.New.Kind == None)
			if !implied && !moved[c.Path] && !yield(c) {
				return
			}
		}
	}
}
