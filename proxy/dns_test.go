package proxy

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"hutch/internal/inside"
	"hutch/internal/limits"
)

type stubRecords struct{ asked chan string }

func (s stubRecords) LookupSRV(_ context.Context, _, _, name string) (string, []*net.SRV, error) {
	s.asked <- name
	return "", []*net.SRV{{Target: "db1.example.com.", Port: 27017}}, nil
}

func (s stubRecords) LookupTXT(_ context.Context, name string) ([]string, error) {
	s.asked <- name
	return []string{strings.Repeat("t", 300)}, nil
}

func TestOnlyAllowedNamesAreAnsweredAndNoneLeaves(t *testing.T) {
	w, records := newWorld(t), stubRecords{make(chan string, 10)}
	w.network.Records = records
	w.allow("*.example.com:5432", "deny:no.example.com")
	resolver := &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return net.Dial("udp", w.dns) }}

	addrs, err := resolver.LookupNetIP(t.Context(), "ip", "DB.example.com.")
	if check(t, err); len(addrs) != 1 || !inside.StandIns.Contains(addrs[0].Unmap()) {
		t.Fatalf("got %v", addrs)
	}
	next := standIns{file: w.names} // as in a later core
	if name := next.name(addrs[0].Unmap()); name != "db.example.com" {
		t.Errorf("it stands for %s", name)
	}
	for _, name := range []string{"made-up.test.", "no.example.com.", "example.com."} {
		_, err := resolver.LookupNetIP(t.Context(), "ip", name)
		_, txtErr := resolver.LookupTXT(t.Context(), name)
		has(t, fmt.Sprint(err), "no such host")
		has(t, fmt.Sprint(txtErr), "no such host")
	}
	if len(w.stub.lookups)+len(records.asked) > 0 {
		t.Errorf("lookups left the box: %v", w.stub.lookups)
	}
	has(t, w.counts(), "Target:made-up.test Reason:no rule allows it Rule:made-up.test} Refused:true N:2", "the rule deny:no.example.com denies it")

	_, servers, err := resolver.LookupSRV(t.Context(), "mongodb", "tcp", "c.example.com.")
	texts, txtErr := resolver.LookupTXT(t.Context(), "c.example.com.")
	if err != nil || txtErr != nil || servers[0].Port != 27017 || len(texts[0]) != 300 {
		t.Errorf("got %v, %v, %v, %v", servers, err, texts, txtErr)
	}
}

func TestTheOldestNameGivesUpItsAddress(t *testing.T) {
	s := standIns{file: newWorld(t).names}
	var last [4]byte
	for i := range limits.HostNames + 1 {
		var err error
		last, err = s.address(fmt.Sprint("n", i))
		check(t, err)
	}
	if addr := netip.AddrFrom4(last); addr != inside.StandIns.Addr() || s.name(addr) != fmt.Sprint("n", limits.HostNames) || len(s.index) != limits.HostNames {
		t.Errorf("%s stands for %s, among %d", addr, s.name(addr), len(s.index))
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add([]byte("\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01a\x04test\x00\x00\x01\x00\x01"))
	gate := NewGate(&Network{}, 0)
	f.Fuzz(func(t *testing.T, query []byte) {
		if answer := gate.answer(query, maxDatagram); len(answer) > maxDatagram || len(answer) > 0 && answer[7] != 0 {
			t.Errorf("with no rules, the answer is %q", answer)
		}
	})
}
