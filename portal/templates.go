package portal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/core/web"
	"hutch/internal/show"
)

// templates are read when a page is first asked for, so a box whose portal nobody opens pays nothing.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text": func(s any) string { return show.Text(fmt.Sprint(s)) }, "line": func(s any) string { return show.Line(fmt.Sprint(s)) },
		"json": func(v any) (string, error) { data, err := json.Marshal(v); return string(data), err },
		"part": func(s any) string { return url.PathEscape(fmt.Sprint(s)) }, "base": func(p api.Text) string { return show.Line(path.Base(string(p))) },
		"count": show.Count[int], "size": phrase.Size, "duration": phrase.Duration, "gist": phrase.Gist, "clip": phrase.Clip, "state": phrase.State, "tokens": phrase.Tokens, "protection": phrase.Protection,
		"terms": phrase.Terms, "connectionState": phrase.Connection, "waitsForOwner": phrase.WaitsForOwner, "appState": phrase.App, "release": phrase.Release,
		"presence": phrase.Presence, "busy": phrase.Busy, "load": phrase.Load, "where": phrase.Where,
		"when": phrase.When, "triggerState": phrase.Trigger, "allowance": phrase.Allowance,
		"static": func(name string) string { return "/static/" + edition() + "/" + name },
		"icon":   icon, "markdown": markdown, "title": title, "sentence": sentence, "reworded": web.Plain, "ago": ago, "money": money, "join": strings.Join, "has": slices.Contains[[]string],
		"list": func(items ...any) []any { return items }, "add": func(a, b int) int { return a + b }, "command": show.Command[api.Text],
		"plain": func(m api.Money) string { return strings.TrimPrefix(m.String(), "$") },
		"upTo": func(n int) string {
			return map[bool]string{true: fmt.Sprint(n), false: fmt.Sprint(mostCounted-1, "+")}[n < mostCounted]
		},
	}).ParseFS(files, "templates/*.html"))
})

// title is the first line of what a task was asked to do.
func title(command []api.Text) string {
	text := show.Command(command)
	switch {
	case len(command) == 2 && command[0] == api.AgentProgram:
		text = string(command[1])
	case len(command) > 2 && slices.Contains([]api.Text{"sh", "bash"}, command[0]) && slices.Contains([]api.Text{"-c", "-ec"}, command[1]):
		text = strings.TrimPrefix(string(command[2]), "# ")
	}
	first, _, more := strings.Cut(strings.TrimSpace(text), "\n")
	return cmp.Or(show.Line(phrase.Clip(first[:min(len(first), 1000)], 140)), "(nothing)") + map[bool]string{true: " …"}[more]
}

// sentence makes one of the core's messages, which are written for a terminal.
func sentence(text string) string {
	if text = show.Text(web.Plain(text)); text == "" || text[0] < 'a' || text[0] > 'z' {
		return text
	}
	return strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}

func ago(t time.Time) string {
	if time.Since(t) < time.Minute {
		return "just now"
	}
	return phrase.Age(t) + " ago"
}

// money rounds for a glance. What is approved is always shown in full.
func money(m api.Money) string {
	const cent = api.Dollar / 100
	if m > 0 && m < cent {
		return "<$0.01"
	}
	return ((m + cent/2) / cent * cent).String()
}
