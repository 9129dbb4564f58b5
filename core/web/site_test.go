package web

import (
	"fmt"
	"strings"
	"testing"

	"hutch/internal/limits"
)

func TestURLIsWrittenAsAnOrigin(t *testing.T) {
	for typed, want := range map[string]string{
		"HTTPS://Hutch.Example.com:443/\r\n": "https://hutch.example.com", "https://bücher.example:8443": "https://xn--bcher-kva.example:8443", "http://localhost:7700": "http://localhost:7700",
		"http://hutch.example.com": "an https URL", "hutch.example.com": "an https URL", "https://example.com/hutch": "no path",
	} {
		if u, err := (Config{URL: typed}).check(); fmt.Sprint(u) != want && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q became %v (%v)", typed, u, err)
		}
	}
}

func TestOwnHosts(t *testing.T) {
	s := &Site{names: []string{"localhost", "box.example"}}
	for address, want := range map[string]bool{
		"//BOX.example:1": true, "https://[::1]:7700": true, "//10.0.0.1": true, "//localhost": true,
		"//box.example.evil.test": false, "//127.0.0.1.evil.test": false, "https://box.example@evil.test": false, "null": false, "//": false,
	} {
		if s.IsOwn(address) != want {
			t.Errorf("%s is its own: %t", address, !want)
		}
	}
}

func TestManyAddressesShareABucket(t *testing.T) {
	b, allowed := newBuckets(0.001, 1), 0
	for i := range 2 * limits.RatedAddresses {
		for _, address := range []string{fmt.Sprintf("2001:db8:%x::1", i), fmt.Sprintf("2001:db8:%x::2", i)} {
			if b.allow(network(address)) {
				allowed++
			}
		}
	}
	if allowed != limits.RatedAddresses+1 || network("127.9.9.9") != network("::1") {
		t.Errorf("%d were allowed", allowed)
	}
}
