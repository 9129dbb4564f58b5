package core

import (
	"slices"
	"strings"

	"hutch/core/api"
	"hutch/core/record"
	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/proxy/rules"
)

func joinBlocks(a, b api.Blocks) api.Blocks {
	return api.Blocks{Hide: union(a.Hide, b.Hide), ReadOnly: union(a.ReadOnly, b.ReadOnly), Hosts: union(a.Hosts, b.Hosts), Tools: union(a.Tools, b.Tools)}
}

// enforceBlocks makes a task's blocks part of what it is given, and refuses what would lift one.
func (s *Tasks) enforceBlocks(c *record.Created) error {
	var typed []string
	for _, host := range c.Blocks.Hosts {
		typed = append(typed, rules.Deny+strings.TrimPrefix(host, rules.Deny))
	}
	denied, err := s.ruleSets.read(typed)
	if err != nil {
		return err
	}
	c.Blocks.Hosts, c.Hide = denied.Strings(), union(c.Hide, c.Blocks.Hide)
	all, err := rules.ParseSet(append(c.Allow, c.Blocks.Hosts...))
	c.Allow = all.Strings()
	i := slices.IndexFunc(c.Tools, func(tool string) bool { return slices.Contains(c.Blocks.Tools, tool) })
	switch {
	case err != nil:
		return err
	case i >= 0:
		return fault.Denied.Errorf("the tool %s is blocked for this task; leave it out", c.Tools[i])
	case len(c.Blocks.Hide) > 0 && len(c.Unhide) > 0:
		return fault.Denied.Errorf("this task has paths that are always hidden, so it takes no --unhide")
	case len(c.Blocks.Hosts) > 0 && c.ProviderTools:
		return fault.Denied.Errorf("this task has hosts that are blocked, which --provider-tools would go round")
	case len(c.Blocks.ReadOnly) > limits.Reads:
		return fault.Invalid.Errorf("a task may have at most %d read-only paths; name a folder that holds several", limits.Reads)
	}
	return nil
}
