package rig

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// CommandIn is exec.Command in a network namespace, if one is named.
func CommandIn(network, program string, args ...string) *exec.Cmd {
	if network == "" {
		return exec.Command(program, args...)
	}
	return exec.Command("nsenter", append([]string{"--net=" + network, program}, args...)...)
}

// LAN is some network namespaces on a bridge, with no way out.
type LAN struct {
	bridge   string
	machines int
	running  []*exec.Cmd
}

// Machine is one of them.
type Machine struct {
	Network, Address string

	lan  *LAN
	port string
}

// NewLAN returns one with no machine yet.
func NewLAN() (l *LAN, err error) {
	l = &LAN{}
	if l.bridge, err = l.newNetwork(); err == nil {
		err = ip(l.bridge, "link add bridge0 type bridge", "link set bridge0 up")
	}
	return l, err
}

// Start starts a program that Close ends.
func (l *LAN) Start(cmd *exec.Cmd) error {
	err := cmd.Start()
	if err == nil {
		l.running = append(l.running, cmd)
	}
	return err
}

func (l *LAN) newNetwork() (string, error) {
	holder := exec.Command("cat") // which also ends when this program does
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if _, err := holder.StdinPipe(); err != nil {
		return "", err
	}
	if err := l.Start(holder); err != nil {
		return "", err
	}
	network := fmt.Sprintf("/proc/%d/ns/net", holder.Process.Pid)
	return network, ip(network, "link set lo up")
}

func ip(network string, commands ...string) error {
	cmd := CommandIn(network, "ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n"))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", commands, err, out)
	}
	return nil
}

// Add adds a machine, whose address is in a range that is set aside for documentation.
func (l *LAN) Add() (m Machine, err error) {
	l.machines++
	m = Machine{Address: fmt.Sprint("198.51.100.", l.machines), lan: l, port: fmt.Sprint("port", l.machines)}
	if m.Network, err = l.newNetwork(); err != nil {
		return m, err
	}
	return m, cmp.Or(ip(l.bridge, fmt.Sprintf("link add %s type veth peer name eth0 netns %s", m.port, m.Network), "link set "+m.port+" master bridge0 up"),
		ip(m.Network, "address add "+m.Address+"/24 dev eth0", "link set eth0 up"))
}

// Cut makes all that the machine sends or is sent vanish, with no word to either side.
func (m Machine) Cut() error { return ip(m.lan.bridge, "link set "+m.port+" nomaster") }

// Mend undoes that.
func (m Machine) Mend() error { return ip(m.lan.bridge, "link set "+m.port+" master bridge0") }

// Received returns how many bytes have come to it.
func (m Machine) Received() (bytes int64, _ error) {
	table, err := os.ReadFile(strings.Replace(m.Network, "ns/net", "net/dev", 1))
	if err != nil {
		return 0, err
	}
	_, counts, _ := strings.Cut(string(table), "eth0:")
	_, err = fmt.Sscan(counts, &bytes)
	return bytes, err
}

// Close ends the namespaces, and whatever was started in them.
func (l *LAN) Close() {
	for _, cmd := range l.running {
		_, _ = cmd.Process.Kill(), cmd.Wait() // it may have been killed already
	}
}
