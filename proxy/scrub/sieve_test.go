package scrub

import (
	"encoding/base64"
	"net/url"
	"testing"
)

func FuzzSieveScrubsAsItsSetDoes(f *testing.F) {
	f.Add("sk-one/two three", "two three", "a text with sk-one/two three in it")
	f.Add("abcdef", "\x00\x00\x00xyz", "xyz")
	f.Add("short", "ends-alike", "also-ends-alike")
	f.Fuzz(func(t *testing.T, a, b, text string) {
		set := Set{New("A", a), New("B", b), New("C", "other-"+b)}
		for _, text := range []string{text, a + text, text + url.QueryEscape(b), base64.StdEncoding.EncodeToString([]byte(text + a + b))} {
			if got, want := NewSieve(set).Text(text), set.Text(text); got != want {
				t.Errorf("%q became %q, and not %q", text, got, want)
			}
		}
	})
}
