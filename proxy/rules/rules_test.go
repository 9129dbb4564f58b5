package rules

import (
	"math/rand/v2"
	"net/url"
	"path"
	"strings"
	"testing"

	"hutch/internal/limits"
)

func mustSet(t testing.TB, texts ...string) Set {
	t.Helper()
	set, err := ParseSet(texts)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestNormalForms(t *testing.T) {
	for typed, want := range map[string]string{
		" Example.COM. ": "example.com", "bücher.example:8443": "xn--bcher-kva.example:8443", "*": "*", "*:22": "*:22",
		"get  api.example.com/a/%7e%2f/*": "GET api.example.com/a/~%2F/*", "POST example.com": "POST example.com/*",
		"* example.com/a": "example.com/a", "deny:lan:10.0.0.1": "deny:10.0.0.1", "deny:DELETE *.example.com": "deny:DELETE *.example.com/*",
		"GET lan:[::1]:81/é": "GET lan:[::1]:81/%C3%A9", "lan:10.0.0.1/x": "lan:10.0.0.1/x",
	} {
		if r, err := Parse(typed); err != nil || r.String() != want {
			t.Errorf("%q became %q (%v); want %q", typed, r, err, want)
		}
	}
}

func TestBadRules(t *testing.T) {
	for _, text := range []string{"", "*.", "*.*", "a.*.com", "http://a.com", "a.com:0", "a.com:65536", "a.com:x", "a.com b.com", "localhost",
		"10.0.0.1", "lan:169.254.169.254", "lan:[fe80::1%eth0]", "0x7f.1", "2130706433", "127.1", "*.203.0.113.7", "a.com\x00", "lan:*",
		"lan:127.77.0.9:3000", "lan:10.0.0.0/8", "deny:203.0.113.0/24", "a.com/x?y=1", "a.com/../x", "a.com/**", "a.com/*,b.com", "deny:a.com,b.com", "GET a.com,b.com", "GET POST a.com", "deny:"} {
		if r, err := Parse(text); err == nil {
			t.Errorf("%q was read as %s", text, r)
		}
	}
	for _, text := range []string{"", "*", "*.com", "*:443", "a.com/x", "https://a.com"} {
		if h, err := ParseHosts(text); err == nil {
			t.Errorf("a secret may be bound to %q, as %s", text, h)
		}
	}
}

func passes(set Set, method, path string) bool {
	t := Target{"example.com", 443}
	pass, refusal := set.Connection(t)
	if refusal == nil && pass.Guarded {
		_, refusal = set.Request(t, pass, method, path)
	}
	return refusal == nil
}

func TestPathsThatAreTooLongOrTooEncodedAreRefused(t *testing.T) {
	set := mustSet(t, "example.com/*", "deny:example.com/admin")
	for most, path := range map[int]func(n int) string{
		limits.URLPath:   func(n int) string { return "/" + strings.Repeat("x", n-1) },
		limits.Decodings: func(n int) string { return "/%" + strings.Repeat("25", n-1) + "78" },
	} {
		if !passes(set, "GET", path(most)) || passes(set, "GET", path(most+1)) {
			t.Errorf("the edge is not at %.20s", path(most))
		}
	}
}

func TestPaths(t *testing.T) {
	for _, c := range []struct{ rules, allowed, refused string }{
		{
			"GET example.com/pub/*",
			"/pub/ /pub/a/b.txt /%70ub/a /pub/@scope%2fname /pub/a;v=1 /pub/a..b /pub/.hidden /pub//a /pub/100%25 /pub/%C3%A9",
			`/ /pub /public /PUB/a //pub/a * /pub/../x /pub/.. /pub/./../x /pub/%2e%2e/x /pub/%2E./x /pub/..%2fx /pub/%252e%252e/x /pub/..;/x
			 /pub/..%3b/x /pub/..\x /pub/..%5cx /pub/..%00/x /pub/..%20/x /pub/%c0%ae%c0%ae/x /pub/%EF%BC%8E%EF%BC%8E/x /pub/%u002e%u002e/x /pub%2fa /pub/.%09./x`,
		},
		{"example.com/repos/*/issues", "/repos/a/issues", "/repos/a/b/issues /repos/a%2Fb/issues /repos//issues /repos/a/issues/1 /repos/a#/issues /repos/a%3f/issues"},
		{"example.com,deny:example.com/admin", "/admin/x", "/admin#/x /admin%23/x /admin%3f/x"},
		{"example.com/v*.json,example.com/exact", "/v1.json /exact", "/v1.json/x /v/1.json /exact/ /exactly"},
		{
			"example.com,deny:example.com/admin/*",
			"/ /administrator /a/admin/x",
			"/admin /admin/ /admin/x /ADMIN/x //admin/x /%61dmin/x /admin;x/y /admin./x /admin%2fx /x/../admin/y /./admin/x /admin#x",
		},
		{"example.com,GET example.com/pub/*", "/x /pub/../x", ""},
		{"example.com,GET lan:example.com/pub/*", "/pub/x", "/x"},
	} {
		set := mustSet(t, strings.Split(c.rules, ",")...)
		for want, paths := range map[bool]string{true: c.allowed, false: c.refused} {
			for path := range strings.FieldsSeq(paths) {
				if passes(set, "GET", path) != want {
					t.Errorf("under %s, %s passes: %t", c.rules, path, !want)
				}
			}
		}
	}
	if set := mustSet(t, "GET example.com/*"); passes(set, "POST", "/") {
		t.Error("another method passes")
	}
	if set := mustSet(t, "*", "deny:DELETE example.com"); passes(set, "delete", "/x") || !passes(set, "GET", "/x") {
		t.Error("a denied method is not told from others")
	}
}

// Whatever passes must stay below the rule's folder, however often a server decodes it.
func TestNoSpellingLeavesTheAllowedFolder(t *testing.T) {
	set, random := mustSet(t, "example.com/pub/*"), rand.New(rand.NewPCG(1, 2))
	pieces := []string{"/", "/", ".", "..", "a", "pub", "%2e", "%2E", "%2f", "%25", "2e", ";", "%5c", `\`}
	passed := 0
	for range 50_000 {
		sent := "/pub/"
		for range random.IntN(7) {
			sent += pieces[random.IntN(len(pieces))]
		}
		if !passes(set, "GET", sent) {
			continue
		}
		passed++
		for seen, layer := sent, 0; layer < 4; layer++ {
			if clean := path.Clean(strings.NewReplacer(`\`, "/", "..;", "../").Replace(seen)); clean != "/pub" && !strings.HasPrefix(clean, "/pub/") {
				t.Fatalf("%s passes, and a server may read it as %s", sent, clean)
			}
			if next, err := url.PathUnescape(seen); err == nil {
				seen = next
			}
		}
	}
	if passed < 10_000 {
		t.Errorf("only %d paths passed", passed)
	}
}

func FuzzRule(f *testing.F) {
	for _, seed := range []string{"example.com", "*.Example.com.:8080", "lan:[::1]:22", "lan:localhost", "bücher.example", "lan:80", "LAN:80",
		"xn--a", "deny:GET *:81/a%2f*", "DENY:80", "* 203.0.113.7/8", "a/%%41"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// Both are stored as text, so that must mean the same when read again.
		if r, err := Parse(text); err == nil {
			if again, err := Parse(r.String()); err != nil || again != r {
				t.Errorf("%q became %q, which reads as %#v (%v)", text, r, again, err)
			}
		}
		if h, err := ParseHosts(text); err == nil {
			if again, err := ParseHosts(h.String()); err != nil || again != h {
				t.Errorf("the hosts %q became %q, which reads as %#v (%v)", text, h, again, err)
			}
		}
	})
}

func FuzzSuggestedRuleAllowsWhatWasRefused(f *testing.F) {
	for _, seed := range []string{"example.com:443", "[2001:db8::1]:22", "A.b.:1", "ß.example:80", "lan:81", "10.0.0.1:80", "localhost:1"} {
		f.Add(seed, "/a/%2f b")
	}
	f.Fuzz(func(t *testing.T, hostPort, path string) {
		target, err := ParseTarget(hostPort)
		if err != nil {
			return
		}
		_, refusal := Set{}.Connection(target)
		if refusal == nil {
			t.Fatalf("with no rules, %q passes", hostPort)
		}
		if refusal.Rule == "" {
			return
		}
		pass, again := mustSet(t, refusal.Rule).Connection(target)
		if again != nil {
			t.Fatalf("%s was suggested for %q, and gives %v", refusal.Rule, hostPort, again)
		}
		if _, refusal = (Set{}).Request(target, pass, "PUT", path); refusal.Rule != "" {
			if _, again := mustSet(t, refusal.Rule).Request(target, pass, "PUT", path); again != nil {
				t.Errorf("%s was suggested for %q, and gives %v", refusal.Rule, path, again)
			}
		}
	})
}
