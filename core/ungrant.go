package core

import (
	"slices"

	"hutch/core/api"
	"hutch/core/record"
)

// ungrant takes some tools from every draft, and returns the facts that take them from the lists of those and of profiles.
func (s *Tasks) ungrant(gone []api.Tool) (facts []record.Fact, _ error) {
	without := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return slices.ContainsFunc(gone, func(t api.Tool) bool { return t.ID == name })
		})
	}
	profiles, err := s.ledger.Listed[record.Profile]("")
	if err != nil {
		return nil, err
	}
	for _, p := range profiles {
		if left := without(p.Task.Tools); len(left) < len(p.Task.Tools) {
			p.Task.Tools = left
			facts = append(facts, p)
		}
	}
	drafts, err := s.ledger.Listed[record.Draft]("")
	for _, d := range drafts {
		if left := without(d.Draft.Gives); len(left) < len(d.Draft.Gives) && err == nil {
			var req api.NewTask
			if req, err = s.files.papers.draft(d.Name); err == nil {
				req.Tools, d.Draft.Gives = without(req.Tools), left
				facts, err = append(facts, d), s.files.papers.writeDraft(d.Name, req)
			}
		}
	}
	return facts, err
}
