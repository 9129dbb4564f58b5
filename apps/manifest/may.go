package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hutch/core/api"
	"hutch/core/parse"
	"hutch/core/phrase"
	"hutch/internal/limits"
	"hutch/internal/show"
	"hutch/proxy/rules"
)

var powers = map[string]string{
	api.StartTasks:   "Start agents under the profile that you name, and read their answers",
	api.FollowEvents: "See when any task starts, asks, calls and ends, but not what it is about",
	api.ReadCaller:   "Read the workspace of a task that calls it, without its hidden files, and the past tasks there",
}

// May returns a line for each thing that a manifest, which has been checked, allows. An update
// that has a line which the last had not needs consent. Whatever the app has written is quoted.
func May(m *api.Manifest, hostsOf func(secret string) []string) []string {
	lines := []string{"Run in a sandbox of its own, with private storage"}
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if m.KeepAlive == api.Always {
		add("Run all the time")
	} else if longer(m.KeepAlive, limits.KeepAlive) {
		add("Run for %q after a call", m.KeepAlive)
	}
	if longer(m.Timeout, limits.CallTimeout.String()) {
		add("Take %q over a call, for which an update waits", m.Timeout)
	}
	hosts, _ := rules.ParseSet(m.Hosts) // they have been read
	for _, rule := range hosts {
		switch text := rule.String(); {
		case rule.Private():
			add("Reach %s, which is on this machine or its private network", text)
		case strings.HasPrefix(text, "*") && !strings.HasPrefix(text, "*."):
			add("Reach %s, which is any public host", text)
		default:
			add("Reach %s", text)
		}
	}
	for _, name := range sorted(m.Secrets) {
		add("Use the secret %s, without seeing it, at %s", name, cmp.Or(strings.Join(hostsOf(name), ", "), "the hosts that you store it for"))
	}
	for _, power := range slices.Compact(slices.Sorted(slices.Values(m.May))) {
		add("%s", powers[power])
	}
	offered, _ := Tools(m) // the same
	for _, t := range offered {
		add("Offer the tool %s, which %s", t.ID, phrase.Terms(t.Terms))
		add("Describe %s to agents as %q, with the input %s", t.ID, t.Description, show.Line(string(t.Schema)))
		if t.Approval+t.PayeeField != "" {
			add("Put %s to you as %q, with %q as its payee", t.ID, t.Approval, t.PayeeField)
		}
	}
	for _, name := range sorted(m.Routes) {
		add("Answer %s for paired devices", name)
	}
	if m.Page != "" {
		add("Show a page in the portal, in a frame that has none of your rights")
	}
	for _, name := range sorted(m.Triggers) {
		add("Wake on the schedule %q", m.Triggers[name].Cron)
	}
	return lines
}

func longer(typed, usual string) bool {
	a, _ := parse.Duration(typed) // none is the usual
	b, _ := parse.Duration(usual) // which is sound
	return a > b
}

// More returns what the next manifest allows, and the last did not.
func More(last, next *api.Manifest, hostsOf func(secret string) []string) []string {
	had := May(last, hostsOf)
	return slices.DeleteFunc(May(next, hostsOf), func(line string) bool { return slices.Contains(had, line) })
}
