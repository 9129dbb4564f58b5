package phrase

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hutch/core/api"
	"hutch/internal/show"
)

func serving(s api.Serving) string {
	switch {
	case s.Running:
		return "running"
	case s.Problem != "":
		return "failing"
	}
	return "idle"
}

// WaitsForOwner reports whether a server has changed a tool.
func WaitsForOwner(c api.Connection) bool {
	return slices.ContainsFunc(c.Tools, func(t api.Tool) bool { return strings.HasPrefix(t.Held, api.HeldChanged) })
}

// Connection is the state of one.
func Connection(c api.Connection) string {
	return serving(c.Serving) + map[bool]string{true: ", with changes to accept"}[WaitsForOwner(c)]
}

// App is the state of one.
func App(a api.App) string {
	switch {
	case !a.Enabled:
		return "disabled"
	case a.Update != nil:
		return serving(a.Serving) + ", with an update to agree to"
	case len(a.Missing) > 0:
		return "in need of " + a.Missing[0]
	}
	return serving(a.Serving)
}

// Needs says how to give an app a secret that it lacks.
func Needs(m *api.Manifest, secret string) string {
	return fmt.Sprintf("it needs the secret %s (%.200q); store that with: hutch vault set %[1]s --host HOST", secret, m.Secrets[secret].Description)
}

// Release is an app's version.
func Release(r api.AppRelease) string {
	version := Clip(show.Line(cmp.Or(r.Tag, r.Manifest.Version, "(no version)")), 40)
	if r.Commit != "" {
		version += fmt.Sprintf(" (%.12s)", r.Commit)
	}
	return version
}

// Versions says what an app's source has.
func Versions(v api.AppVersions) string {
	text := fmt.Sprintf("%s has %s, and there is nothing newer", v.ID, show.Line(v.Has))
	if len(v.Newer) > 0 {
		text = fmt.Sprintf("%s has %s; newer: %s. To install the last, run: hutch app update %[1]s", v.ID, show.Line(v.Has), show.Command(v.Newer))
	}
	return text + map[bool]string{true: "\nIts own tag has been moved to another commit; the box keeps the one that it installed."}[v.Moved]
}

// When says what sets a trigger off.
func When(t api.Trigger) string {
	switch {
	case t.Cron != "":
		return fmt.Sprintf("at %s in %s", show.Word(t.Cron), show.Line(cmp.Or(t.Zone, "UTC")))
	case t.Webhook != "":
		return "at a " + t.Webhook + " webhook"
	}
	return "on changes to " + Clip(show.Command(t.Files), 60)
}

// Trigger is the state of one.
func Trigger(t api.Trigger) string {
	switch {
	case t.Off:
		return "off"
	case t.Problem != "":
		return "skipped: " + show.Line(t.Problem)
	case !t.Next.IsZero():
		return "next due " + t.Next.Format("Mon 2 Jan 15:04 -07:00")
	}
	return "on"
}

// Allowance is a trigger's limits.
func Allowance(a api.Allowance) string {
	return fmt.Sprintf("at most %s an hour and $%s a day", show.Count(a.PerHour, "task"), strings.TrimPrefix(a.Daily, "$"))
}
