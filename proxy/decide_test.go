package proxy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"hutch/proxy/rules"
)

const (
	outside = "203.0.113.7"
	ownAddr = "203.0.113.99"
)

func grantsOf(t testing.TB, texts ...string) Grants {
	t.Helper()
	set, err := rules.ParseSet(texts)
	check(t, err)
	return Grants{Rules: set, Upload: 1 << 40}
}

// stubNetwork resolves every name to the same addresses, and sends no packet.
type stubNetwork struct {
	answers []string

	mu      sync.Mutex
	lookups []string
	dialled []string
}

func (s *stubNetwork) network() *Network {
	note := func(list *[]string, text string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		*list = append(*list, text)
	}
	return &Network{
		Resolve: func(_ context.Context, host string) (addrs []netip.Addr, _ error) {
			note(&s.lookups, host)
			for _, a := range s.answers {
				addrs = append(addrs, netip.MustParseAddr(a))
			}
			if addrs == nil {
				return nil, &net.DNSError{IsNotFound: true}
			}
			return addrs, nil
		},
		Dial: func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
			note(&s.dialled, to.String())
			conn, _ := net.Pipe()
			return conn, nil
		},
		IsLocal: func(a netip.Addr) bool { return a.String() == ownAddr },
	}
}

func (s *stubNetwork) connect(t *testing.T, ruleList, hostPort string) error {
	t.Helper()
	target, err := rules.ParseTarget(hostPort)
	if err != nil {
		return malformed
	}
	gate := NewGate(s.network(), 0)
	defer gate.Close()
	check(t, gate.Grant(grantsOf(t, strings.Split(ruleList, ",")...)))
	_, err = gate.connect(t.Context(), target, relayed, nil)
	return err
}

func TestDecisions(t *testing.T) {
	for _, c := range []struct{ rules, asked, answers, dialled, lookup string }{
		{"example.com", "example.com:443", outside, outside + ":443", "example.com"},
		{"Example.COM.", "EXAMPLE.com.:80", outside, outside + ":80", "example.com"},
		{"bücher.example", "xn--bcher-kva.example:443", outside, outside + ":443", "xn--bcher-kva.example"},
		{"*.example.com", "a.b_c.example.com:443", outside, outside + ":443", "a.b_c.example.com"},
		{"db.example.com:5432", "db.example.com:5432", outside, outside + ":5432", "db.example.com"},
		{outside + ":22", "[::ffff:" + outside + "]:22", "", outside + ":22", ""},
		{"lan:nas.home:8443", "nas.home:8443", "192.168.1.9", "192.168.1.9:8443", "nas.home"},
		{"lan:[fd00::9]:22", "[FD00:0::9]:22", "", "[fd00::9]:22", ""},
		{"example.com", "example.com:443", "10.0.0.1 " + outside, outside + ":443", "example.com"},
		{"*", "any.example:22", outside, outside + ":22", "any.example"},
		{"*", outside + ":22", "", outside + ":22", ""},
		{"*,deny:*.example.com", "example.com:443", outside, outside + ":443", "example.com"},

		// An allowed name can still have an address that is not.
		{"*", "any.example:443", "10.0.0.1", "", "any.example"},
		{"*", "any.example:443", ownAddr, "", "any.example"},
		{"*,deny:" + outside, "any.example:443", outside, "", "any.example"},
		{"*,deny:" + outside, "any.example:443", "64:ff9b::cb00:7107", "", "any.example"},

		// A name that no rule allows is not even looked up.
		{"example.com", "example.com:22", outside, "", ""},
		{"example.com", "www.example.com:443", outside, "", ""},
		{"example.com", "example.com.evil.test:443", outside, "", ""},
		{"example.com", outside + ":443", "", "", ""},
		{"*.example.com", "example.com:443", outside, "", ""},
		{"*.example.com", "badexample.com:443", outside, "", ""},
		{"*.example.com", "evil.test\x00.example.com:443", outside, "", ""},
		{"*.example.com", "evil.test/.example.com:443", outside, "", ""},
		{"*.example.com", "a..example.com:443", outside, "", ""},
		{"db.example.com:5432", "db.example.com:443", outside, "", ""},
		{"lan:localhost:80", "127.0.0.1:80", "", "", ""},
		{"lan:192.168.1.9:22", "192.168.1.10:22", "", "", ""},
		{"example.com", "example.com", outside, "", ""},
		{"*", "localhost:80", "", "", ""},
		{"*", "10.0.0.1:80", "", "", ""},
		{"*", ownAddr + ":80", "", "", ""},
		{"*:22", "example.com:443", outside, "", ""},
		{"deny:EXAMPLE.com,example.com:22", "example.com.:22", outside, "", ""},
	} {
		stub := stubNetwork{answers: strings.Fields(c.answers)}
		err := stub.connect(t, c.rules, c.asked)
		_, refused := errors.AsType[*rules.Refusal](err)
		if dialled, lookups := strings.Join(stub.dialled, " "), strings.Join(stub.lookups, " "); dialled != c.dialled || lookups != c.lookup || refused != (c.dialled == "") {
			t.Errorf("under %s, %q looked up %q and dialled %q (%v); want %q and %q", c.rules, c.asked, lookups, dialled, err, c.lookup, c.dialled)
		}
	}
}

func TestAllowedNameDoesNotLeadInside(t *testing.T) {
	private := "127.0.0.1 127.9.9.9 ::1 10.1.2.3 172.16.0.1 192.168.0.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:c0a8:101::1 ::127.0.0.1 " + ownAddr
	never := "169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe fe80::1 fd00:ec2::254 100.100.100.200 0.0.0.0 :: 0.1.2.3 224.0.0.1 255.255.255.255 2001::1 127.77.1.1"
	for answer := range strings.FieldsSeq(private + " " + never) {
		for _, rule := range []string{"example.com", "*", "lan:example.com"} {
			stub := stubNetwork{answers: []string{answer}}
			err := stub.connect(t, rule, "example.com:443")
			want := rule == "lan:example.com" && slices.Contains(strings.Fields(private), answer)
			if (len(stub.dialled) > 0) != want || (err == nil) != want || len(stub.lookups) != 1 {
				t.Errorf("under %s, the answer %s was dialled %d times after %d lookups (%v)", rule, answer, len(stub.dialled), len(stub.lookups), err)
			}
		}
	}
}

func TestWhatGoesByTheUpstreamProxy(t *testing.T) {
	for _, c := range []struct{ rule, host, answers, want string }{
		{"*", "example.com", outside, "upstream"},
		{"*", "example.com", "", "upstream"},
		{"*", "direct.example", outside, "direct"},
		{"lan:nas.home", "nas.home", "10.0.0.1", "direct"},
		{"*", "example.com", outside + " 10.0.0.1", "no"},
		{"*", "intranet", "", "no"},
		{"*", "metadata.google.internal", "", "no"},
	} {
		n := (&stubNetwork{answers: strings.Fields(c.answers)}).network()
		n.Upstream, _ = NewUpstream("proxy.corp:3128", ".example,localhost")
		r, err := n.decide(t.Context(), grantsOf(t, c.rule).Rules, rules.Target{Host: c.host, Port: 443})
		if got := map[bool]string{true: "upstream", false: "direct"}[r.upstream]; err != nil && c.want != "no" || err == nil && got != c.want {
			t.Errorf("under %s, %s at %q goes %s (%v); want %s", c.rule, c.host, c.answers, got, err, c.want)
		}
	}
}

func TestDeadAddressDoesNotHoldUpALiveOne(t *testing.T) {
	live, _ := net.Pipe()
	n := Network{Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		if to.Addr().Is6() {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return live, nil
	}}
	if conn, err := n.dialAny(t.Context(), []netip.Addr{netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr(outside)}, 443); conn != live {
		t.Errorf("got %v, %v", conn, err)
	}
}
