// Package manifest reads hutch-app.toml, and puts into words all that one allows.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"hutch/core/api"
	"hutch/core/tools"
	"hutch/core/trigger"
	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/show"
	"hutch/proxy/rules"
)

// Format is the version of a manifest's form.
const Format = 1

var (
	word     = regexp.MustCompile(fmt.Sprintf(`^[A-Za-z0-9][A-Za-z0-9_-]{0,%d}$`, limits.ShortName-1))
	variable = regexp.MustCompile(fmt.Sprintf(`^[A-Z][A-Z0-9_]{0,%d}$`, limits.PlainName-1))
	route    = regexp.MustCompile(fmt.Sprintf(`^(GET|POST) /[a-z0-9][a-z0-9_-]{0,%d}$`, limits.PlainName-1))
	// quoted are TOML's strings and comments.
	quoted = regexp.MustCompile(`(?s)"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*`)
)

// Parse reads a manifest, and checks all of it.
func Parse(data []byte) (m api.Manifest, err error) {
	defer func() {
		if err != nil {
			err = fault.Invalid.Errorf("%s: %w", api.ManifestFile, err)
		}
	}()
	if len(data) > limits.Manifest {
		return m, fmt.Errorf("it is over %d bytes; shorten it", limits.Manifest)
	}
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	if err := checkNesting(data); err != nil {
		return m, err
	}
	read, err := toml.Decode(string(data), &m)
	switch unknown := read.Undecoded(); {
	case m.Format > Format:
		return m, fmt.Errorf("it has hutch_app = %d, and this Hutch reads %d; upgrade Hutch", m.Format, Format)
	case err != nil:
		return m, errors.New(show.Line(strings.TrimPrefix(err.Error(), "toml: ")))
	case len(unknown) > 0:
		return m, fmt.Errorf("it has no field %s; the manual's page on apps lists them", show.Name(unknown[0].String()))
	}
	return m, check(&m)
}

func checkNesting(data []byte) error {
	depth, dots := 0, 0
	for _, c := range quoted.ReplaceAll(data, nil) {
		switch c {
		case '[', '{':
			depth++
		case ']', '}':
			depth = max(depth-1, 0)
		case '.':
			dots++
		case '\n':
			dots = 0
		}
		if depth+dots > limits.ManifestNesting {
			return errors.New("it is nested too deeply; write a tool's schema as a string")
		}
	}
	return nil
}

func sorted[T any](table map[string]T) []string { return slices.Sorted(maps.Keys(table)) }

func check(m *api.Manifest) error {
	switch {
	case m.Format != Format:
		return fmt.Errorf("it must say hutch_app = %d", Format)
	case !word.MatchString(m.Name):
		return fmt.Errorf("its name takes up to %d letters, digits, - and _", limits.ShortName)
	case len(m.Command) == 0:
		return errors.New(`it needs a command, such as ["python3", "app.py"]`)
	case m.KeepAlive == api.Never:
		return errors.New("an app has one run at a time, so keep_alive takes a time, or always")
	case m.Page != "" && !fs.ValidPath(m.Page):
		return errors.New("its page is a file of its folder's, such as page.html")
	case len(m.Secrets) > limits.TaskSecrets || len(m.Tools) > limits.ServerTools || len(m.Triggers) > limits.AppTriggers:
		return fmt.Errorf("an app has at most %d secrets, %d tools and %d triggers; split it into several", limits.TaskSecrets, limits.ServerTools, limits.AppTriggers)
	}
	hosts, err := rules.ParseSet(m.Hosts)
	if m.Hosts = hosts.Strings(); err != nil {
		return fmt.Errorf("hosts: %w", err)
	}
	if slices.ContainsFunc(hosts, rules.Rule.Denies) { // or dropping one would allow more without a word
		return errors.New("hosts takes only what the app may reach; leave out the deny rules")
	}
	for _, power := range m.May {
		if powers[power] == "" {
			return fmt.Errorf("may has no %s; it takes %s", show.Name(power), strings.Join(sorted(powers), ", "))
		}
	}
	for _, name := range slices.Concat(sorted(m.Secrets), sorted(m.Settings)) {
		_, isSecret := m.Secrets[name]
		if _, isSetting := m.Settings[name]; !variable.MatchString(name) || strings.HasPrefix(name, "HUTCH_") || isSecret && isSetting {
			return fmt.Errorf("%s cannot name a secret or a setting; each is a variable of its own, such as API_KEY", show.Name(name))
		}
	}
	for _, name := range sorted(m.Settings) {
		if err := checkSetting(m.Settings[name]); err != nil {
			return fmt.Errorf("settings.%s: %w", name, err)
		}
	}
	for _, name := range sorted(m.Routes) {
		if !route.MatchString(name) || m.Routes[name] == "" {
			return fmt.Errorf(`the route %s is not written as "GET /count" = "TOOL", or the same with POST`, show.Name(name))
		}
	}
	for _, name := range sorted(m.Triggers) {
		if _, err := trigger.ParseSchedule(m.Triggers[name].Cron, m.Triggers[name].Zone); err != nil {
			return fmt.Errorf("triggers.%s: %w", show.Name(name), err)
		} else if !word.MatchString(name) || m.Triggers[name].Tool == "" {
			return fmt.Errorf("triggers.%s needs a plain name, and the tool that it calls", show.Name(name))
		}
	}
	_, err = Tools(m)
	return err
}

// Tools returns those that tasks can be granted, by name.
func Tools(m *api.Manifest) (all []api.Tool, _ error) {
	for _, name := range sorted(m.Tools) {
		t, declared := m.Tools[name], api.Tool{ID: m.Name + "." + name, Server: m.Name}
		var (
			schema bytes.Buffer
			err    error
		)
		if !word.MatchString(name) {
			err = fmt.Errorf("its name takes up to %d letters, digits, - and _", limits.ShortName)
		} else if t.Schema != "" && json.Compact(&schema, []byte(t.Schema)) != nil {
			err = errors.New("its schema is not JSON")
		}
		if err == nil {
			declared.Terms, err = tools.ReadTerms(api.NewTool{
				Description: t.Description, Schema: schema.Bytes(), Cost: t.Cost, Dollars: t.Dollars, Cents: t.Cents, Payee: t.Payee, Ask: t.Ask, RepeatFor: t.RepeatFor,
			})
		}
		if declared.Approval, declared.URLField = t.Approval, cmp.Or(t.WithinRules, t.UnlessDenied); err == nil && len(t.Approval) > limits.Name {
			err = fmt.Errorf("its approval has over %d bytes", limits.Name)
		}
		if declared.AnyURL = t.UnlessDenied != ""; declared.AnyURL && t.WithinRules != "" {
			err = errors.New("it has within_rules or unless_denied, and not both")
		}
		if err == nil {
			_, err = tools.New(declared, nil)
		}
		if err != nil {
			return nil, fmt.Errorf("tools.%s: %s", show.Name(name), strings.NewReplacer("--repeat-for", "repeat_for", "--cost", "cost").Replace(err.Error()))
		}
		all = append(all, declared)
	}
	return all, nil
}
