package web

import "testing"

func TestOnlyPublicURLsPass(t *testing.T) {
	for typed, want := range map[string]string{
		"https://Example.COM./a?b#c": "https://example.com/a?b", "http://bücher.de:8080": "http://xn--bcher-kva.de:8080", "https://me.github.io/": "https://me.github.io/",
		"https://www.gov.za/": "https://www.gov.za/",
	} {
		if got, err := public(typed); got != want {
			t.Errorf("%s became %s: %v", typed, got, err)
		}
	}
	for _, typed := range []string{
		"", "example.com", "ftp://example.com", "file:///etc/passwd", "https://me@example.com", `https://example.com\@a.com`, "https://example.com/ x", "https://com/",
		"http://127.0.0.1", "http://127.1", "http://2130706433", "http://0x7f.0x1", "http://[::1]", "http://[::ffff:1.2.3.4]", "http://１２７。０。０。１", "http://8.8.8.8",
		"http://localhost", "http://a.localhost", "http://nas.local", "http://nas.lan", "http://a.home.arpa", "http://db.internal", "http://nas",
	} {
		if got, err := public(typed); err == nil {
			t.Errorf("%s passes as %s", typed, got)
		}
	}
}
