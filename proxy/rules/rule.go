// Package rules reads network rules and says what they allow. It touches no network.
package rules

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/show"
)

// Deny goes before a rule, to make it refuse what it would allow.
const Deny = "deny:"

const lan = "lan:"

// Rule allows or denies some targets, or some requests to them.
type Rule struct {
	Hosts
	deny   bool
	lan    bool   // may reach private and loopback addresses
	method string // empty for any
	path   string // empty for a rule about whole connections
}

// Hosts is a host, every name below one, or every host, on one port or on no particular one.
type Hosts struct {
	host     string // empty for every host
	wildcard bool   // any name below host, but not host itself
	port     uint16
}

// Parse reads [deny:][METHOD ][lan:]HOST[:PORT][/PATH], where HOST may be "*" or start with "*.".
func Parse(text string) (Rule, error) {
	if len(text) > limits.RuleBytes {
		return Rule{}, fault.Invalid.Errorf("a rule is longer than %d bytes; end its path with *", limits.RuleBytes)
	}
	r, err := parse(strings.TrimSpace(text))
	if err != nil {
		return r, fault.Invalid.Errorf("%s is not a rule: %w; write one like example.com, *.example.com, db.example.com:5432, "+
			"'GET example.com/docs/*' or lan:192.168.1.9:22", show.Name(text), err)
	}
	return r, nil
}

func parse(text string) (r Rule, err error) {
	text, r.deny = strings.CutPrefix(text, Deny)
	switch words := strings.Fields(text); {
	case strings.Contains(text, "://"):
		return r, errors.New("it takes a host, without https://")
	case len(words) == 1:
		text = words[0]
	case len(words) == 2 && (words[0] == "*" || isMethod(strings.ToUpper(words[0]))):
		r.method, r.path, text = strings.TrimPrefix(strings.ToUpper(words[0]), "*"), "/*", words[1]
	default:
		return r, errors.New("it takes one host, with one method before it at most")
	}
	if i := strings.IndexByte(text, '/'); i >= 0 {
		if r.path, err = parsePattern(text[i:]); err != nil {
			return r, err
		}
		text = text[:i]
	}
	text, r.lan = strings.CutPrefix(text, lan)
	if r.Hosts, err = parseHosts(text); err != nil {
		return r, err
	}
	addrs := Target{Host: r.host}.Literal()
	switch {
	case addrs != nil && len(r.path) > 1 && strings.Trim(r.path[1:], "0123456789") == "" && r.method == "":
		return r, errors.New("it takes one address, not a range")
	case r.deny:
		r.lan = false
	case r.lan && r.host == "":
		return r, errors.New("lan: takes a name or an address")
	case addrs == nil:
	case Classify(addrs[0]) == Forbidden:
		return r, errors.New("no task may reach that address")
	case Classify(addrs[0]) == Private && !r.lan:
		return r, errors.New("a private address needs lan: before it")
	}
	return r, nil
}

func isMethod(word string) bool {
	return word != "" && strings.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") == ""
}

func parseHosts(text string) (h Hosts, err error) {
	text, h.wildcard = strings.CutPrefix(text, "*.")
	if host, port, splitErr := net.SplitHostPort(text); splitErr == nil {
		text = host
		if h.port, err = parsePort(port); err != nil {
			return h, err
		}
	} else if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	if text == "*" && !h.wildcard {
		return h, nil
	}
	if h.host, err = Normalise(text); err != nil {
		return h, err
	}
	if _, notAddr := netip.ParseAddr(h.host); notAddr == nil && h.wildcard {
		return h, errors.New("an address has no names below it")
	}
	return h, nil
}

// ParseHosts reads what a secret is bound to: HOST[:PORT], where HOST may start with "*.".
func ParseHosts(text string) (Hosts, error) {
	h, err := parseHosts(strings.TrimPrefix(strings.TrimSpace(text), lan))
	switch {
	case strings.Contains(text, "/"):
		err = errors.New("it takes no https:// and no path")
	case err == nil && (h.host == "" || h.wildcard && !strings.Contains(h.host, ".")):
		err = errors.New("anyone could own a host that it matches")
	}
	if err != nil {
		return h, fault.Invalid.Errorf("%s is not a host for a secret: %w; write one like api.example.com, *.example.com or example.com:8443", show.Name(text), err)
	}
	return h, nil
}

func (h Hosts) String() string {
	s := h.host
	switch {
	case s == "":
		s = "*"
	case strings.Contains(s, ":"):
		s = "[" + s + "]"
	case s+":" == lan || s+":" == Deny: // which a port would turn into the prefix
		s += "."
	}
	if h.wildcard {
		s = "*." + s
	}
	if h.port != 0 {
		s += ":" + strconv.Itoa(int(h.port))
	}
	return s
}

// Contains reports whether t is one of the hosts, on their port if they name one.
func (h Hosts) Contains(t Target) bool { return (h.port == 0 || h.port == t.Port) && h.names(t.Host) }

func (h Hosts) names(host string) bool {
	if h.wildcard {
		below, ok := strings.CutSuffix(host, h.host)
		return ok && strings.HasSuffix(below, ".")
	}
	return h.host == "" || h.host == host
}

// String returns the rule in its normal form.
func (r Rule) String() string {
	s := r.Hosts.String() + r.path
	if r.lan {
		s = lan + s
	}
	if r.method != "" {
		s = r.method + " " + s
	}
	if r.deny {
		s = Deny + s
	}
	return s
}

// Denies reports whether it is a deny rule.
func (r Rule) Denies() bool { return r.deny }

// Private reports whether the rule may reach a private address.
func (r Rule) Private() bool { return r.lan }

// covers reports whether the rule is about t. With no port, an allowed name has
// the web's two, and "*" and a denied name have all.
func (r Rule) covers(t Target) bool {
	return r.Contains(t) && (r.port != 0 || r.deny || r.host == "" || t.Port == 80 || t.Port == 443)
}

// For returns the narrowest rule that would allow connections to t.
func For(t Target, private bool) Rule {
	r := Rule{host: t.Host, port: t.Port, lan: private}
	if t.Port == 80 || t.Port == 443 {
		r.port = 0
	}
	return r
}
