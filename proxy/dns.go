package proxy

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	dns "golang.org/x/net/dns/dnsmessage"
	"golang.org/x/net/ipv4"

	"hutch/internal/inside"
	"hutch/internal/limits"
	"hutch/proxy/rules"
)

const (
	answerSeconds = 10
	// maxDatagram is the longest answer that any client takes over UDP.
	maxDatagram = 512
)

// serveDNS answers whichever name server the task asks, under that server's address.
func (g *Gate) serveDNS(conn net.PacketConn) {
	socket, turns := ipv4.NewPacketConn(conn), make(chan struct{}, limits.Lookups)
	if socket.SetControlMessage(ipv4.FlagDst, true) != nil {
		return // it is closed
	}
	for buf := make([]byte, maxDatagram); ; {
		n, about, from, err := socket.ReadFrom(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil || about == nil {
			continue
		}
		turns <- struct{}{}
		go func(query []byte) {
			if answer := g.answer(query, maxDatagram); answer != nil {
				_, _ = socket.WriteTo(answer, &ipv4.ControlMessage{Src: about.Dst}, from) // the client asks again
			}
			<-turns
		}(slices.Clone(buf[:n]))
	}
}

func (g *Gate) serveDNSOverTCP(c *taskConn) {
	defer c.Close()
	for c.SetDeadline(time.Now().Add(keepAlive)) == nil {
		var length uint16
		if binary.Read(c, binary.BigEndian, &length) != nil {
			return
		}
		query := make([]byte, length)
		if _, err := io.ReadFull(c, query); err != nil {
			return
		}
		answer := g.answer(query, 1<<16-1)
		if _, err := c.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...)); err != nil || answer == nil {
			return
		}
	}
}

// answer returns the answer to a query, or nil if it is none.
func (g *Gate) answer(query []byte, room int) []byte {
	var p dns.Parser
	header, err := p.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dns.Message{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true}
	if q, err := p.Question(); err != nil || header.OpCode != 0 {
		reply.RCode = dns.RCodeFormatError
	} else {
		var bodies []dns.ResourceBody
		reply.Questions = []dns.Question{q}
		bodies, reply.RCode = g.lookUp(q)
		for _, body := range bodies {
			reply.Answers = append(reply.Answers, dns.Resource{Header: dns.ResourceHeader{Name: q.Name, Class: dns.ClassINET, TTL: answerSeconds}, Body: body})
		}
	}
	packed, err := reply.Pack()
	if err != nil || len(packed) > room {
		reply.Truncated, reply.Answers = true, nil
		packed, _ = reply.Pack() // nil if the question cannot be written back
	}
	return packed
}

func (g *Gate) lookUp(q dns.Question) ([]dns.ResourceBody, dns.RCode) {
	name, err := rules.Normalise(q.Name.String())
	if err == nil && strings.HasSuffix(name, ".arpa") && q.Type == dns.TypePTR {
		return nil, dns.RCodeNameError // programs ask by habit, and nothing is lost
	}
	refusal := &rules.Refusal{Target: rules.Malformed, Reason: "not a host name"}
	if err == nil {
		grants := g.grants.Load()
		// The owner is asked once the task connects, when the port is known too.
		if refusal = grants.Rules.Lookup(name); refusal != nil && refusal.Rule != "" && grants.Ask != nil && (q.Type == dns.TypeA || q.Type == dns.TypeAAAA) {
			refusal = nil
		}
	}
	switch {
	case refusal != nil:
		if q.Type != dns.TypeAAAA && q.Type != dns.TypeHTTPS { // which come with one for an address
			_ = g.refused(refusal) // the answer has no room for it
		}
		return nil, dns.RCodeNameError
	case q.Type == dns.TypeA:
		addr, err := g.names.address(name)
		if err != nil {
			return nil, dns.RCodeServerFailure
		}
		return []dns.ResourceBody{&dns.AResource{A: addr}}, dns.RCodeSuccess
	case q.Type == dns.TypeSRV || q.Type == dns.TypeTXT:
		bodies, err := g.records(name, q.Type)
		if dnsErr, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !dnsErr.IsNotFound) {
			return nil, dns.RCodeServerFailure
		}
		return bodies, dns.RCodeSuccess
	}
	return nil, dns.RCodeSuccess
}

// records passes on the lookups by which some databases' clients find their servers.
func (g *Gate) records(name string, kind dns.Type) (bodies []dns.ResourceBody, err error) {
	ctx, cancel := context.WithTimeout(g.ctx, limits.DialTimeout)
	defer cancel()
	at := rules.Target{Host: name, Port: inside.DNSPort}
	if err := g.spend(at, len(name)); err != nil {
		return nil, g.failed(at, err)
	}
	if kind == dns.TypeTXT {
		texts, err := g.network.Records.LookupTXT(ctx, name+".")
		for _, text := range texts {
			body := &dns.TXTResource{}
			for piece := range slices.Chunk([]byte(text), 255) {
				body.TXT = append(body.TXT, string(piece))
			}
			bodies = append(bodies, body)
		}
		return bodies, err
	}
	_, servers, err := g.network.Records.LookupSRV(ctx, "", "", name+".")
	for _, s := range servers {
		if target, err := dns.NewName(s.Target); err == nil {
			bodies = append(bodies, &dns.SRVResource{Priority: s.Priority, Weight: s.Weight, Port: s.Port, Target: target})
		}
	}
	return bodies, err
}
