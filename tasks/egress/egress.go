// Package egress leads what a task sends to the proxy's sockets in its own
// network namespace. It is no wall: without it, a task reaches nothing at all.
//
// Every address is made local to the namespace, and nftables hands each TCP
// connection to the proxy's listener as it is. Unlike address translation, that
// needs no connection tracking, whose table all namespaces share.
package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"hutch/internal/inside"
	"hutch/tasks/kernel"
)

// loopbackIndex is the same in every namespace.
const loopbackIndex = 1

// Install sets up the network namespace ns, whose loopback is up.
func Install(ns *os.File) error {
	return kernel.In(ns, func() error {
		if err := route(); err != nil {
			return fmt.Errorf("route a task's traffic: %w", err)
		}
		// As on the proxy's listener. Where the setting cannot be written, tasks are only slower.
		_ = os.WriteFile("/proc/sys/net/ipv4/tcp_congestion_control", []byte("reno"), 0)
		return redirect()
	})
}

// Check reports whether the kernel can redirect connections.
func Check() error {
	return kernel.OnThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		return redirect()
	})
}

func route() error {
	h, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer h.Close()
	lo := &netlink.Device{Index: loopbackIndex, Name: "lo"}
	if err := h.AddrAdd(lo, &netlink.Addr{IPNet: netlink.NewIPNet(inside.Own.AsSlice())}); err != nil {
		return err
	}
	for _, from := range []netip.Addr{inside.Own, netip.IPv6Loopback()} {
		everything := &net.IPNet{IP: make(net.IP, from.BitLen()/8), Mask: net.CIDRMask(0, from.BitLen())}
		err := h.RouteAdd(&netlink.Route{
			LinkIndex: loopbackIndex, Dst: everything, Src: from.AsSlice(), Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST,
		})
		if err != nil && from.Is4() { // a machine may have IPv6 turned off
			return err
		}
	}
	return nil
}

func redirect() error {
	var c nftables.Conn
	table := c.AddTable(&nftables.Table{Family: nftables.TableFamilyINet, Name: "hutch"})
	chain := c.AddChain(&nftables.Chain{
		Table: table, Name: "egress", Type: nftables.ChainTypeFilter,
		Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityMangle,
	})
	equal := func(data ...byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: data} }
	stays := func(family byte, destinationAt uint32, start ...byte) []expr.Any {
		return []expr.Any{
			&expr.Meta{Key: expr.MetaKeyNFPROTO, Register: 1}, equal(family),
			&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: destinationAt, Len: uint32(len(start))}, equal(start...),
			&expr.Verdict{Kind: expr.VerdictAccept},
		}
	}
	for _, rule := range [][]expr.Any{
		stays(unix.NFPROTO_IPV4, 16, 127),
		stays(unix.NFPROTO_IPV4, 16, inside.Own.AsSlice()...),
		stays(unix.NFPROTO_IPV6, 24, netip.IPv6Loopback().AsSlice()...),
		{
			&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, equal(unix.IPPROTO_TCP),
			&expr.Immediate{Register: 1, Data: binaryutil.BigEndian.PutUint16(inside.ProxyPort)},
			&expr.TProxy{Family: unix.NFPROTO_UNSPEC, TableFamily: unix.NFPROTO_INET, RegPort: 1},
		},
	} {
		c.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: rule})
	}
	err := c.Flush()
	if errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("nftables cannot redirect (%w); load the kernel module nft_tproxy", err)
	}
	return err
}
