package core

import (
	"fmt"
	"hash/fnv"
	"net"
	"net/netip"

	"hutch/core/api"
	"hutch/core/record"
	"hutch/proxy"
	"hutch/proxy/rules"
)

// publish opens a task's previews. Each task has an address of its own, since
// browsers send a host's cookies to all of its ports.
func publish(gate *proxy.Gate, t *record.Task) (previews []api.Preview, _ error) {
	hash := fnv.New32()
	hash.Write([]byte(t.ID))
	own := rules.Previews.Addr().As4()
	own[2], own[3] = byte(hash.Sum32()>>8), byte(1+hash.Sum32()%254)
	for _, port := range t.Publish {
		l, err := net.Listen("tcp", netip.AddrPortFrom(netip.AddrFrom4(own), port).String())
		if err != nil { // a server of the host's has that port on every address
			l, err = net.Listen("tcp", netip.AddrPortFrom(netip.AddrFrom4(own), 0).String())
		}
		if err != nil {
			return nil, fmt.Errorf("publish port %d: %w", port, err)
		}
		gate.Publish(l, port)
		previews = append(previews, api.Preview{Port: port, Address: l.Addr().String()})
	}
	return previews, nil
}
