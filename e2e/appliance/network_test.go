//go:build image

package appliance

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// forward returns an address that leads to one of the machine's ports.
func (m *machine) forward(network string, port int) string {
	m.t.Helper()
	monitor, err := net.Dial("unix", m.dir+"/monitor")
	must(m.t, err)
	defer monitor.Close()
	address := "127.0.0.1:" + freePort(m.t)
	fmt.Fprintf(monitor, "hostfwd_add net %s:%s-:%d\n", network, address, port)
	for said, buf := "", make([]byte, 4096); strings.Count(said, "(qemu)") < 2; {
		n, err := monitor.Read(buf)
		must(m.t, err)
		said += string(buf[:n])
	}
	return address
}

// opensOnlyItsPortal also checks that it answers to its name.
func (m *machine) opensOnlyItsPortal() {
	m.t.Helper()
	m.mu.Lock()
	console := string(m.console)
	m.mu.Unlock()
	packages, err := os.ReadFile(builds + "/1/packages.txt")
	must(m.t, err)
	if strings.Contains(console, "login:") || regexp.MustCompile(`(?m)^(openssh-server|dropbear)`).Match(packages) {
		m.t.Error("the image has a way to log in")
	}

	// Without a firewall a port answers, if only to refuse.
	for port, isOpen := range map[int]bool{443: true, 22: false, 5355: false} {
		conn, err := net.Dial("tcp", m.forward("tcp", port))
		must(m.t, err)
		fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
		must(m.t, conn.SetDeadline(time.Now().Add(map[bool]time.Duration{true: time.Minute, false: 3 * time.Second}[isOpen])))
		if _, err = conn.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) == isOpen {
			m.t.Errorf("port %d: %v", port, err)
		}
		conn.Close()
	}

	name := regexp.MustCompile(`hutch-\w+`).FindString(console)
	responder, err := net.Dial("udp", m.forward("udp", 5353))
	must(m.t, err)
	defer responder.Close()
	contains(m.t, m.lookUp(responder, name+".local.", dnsmessage.TypeA), "{10, 0, 2, 15}")
	contains(m.t, m.lookUp(responder, "_https._tcp.local.", dnsmessage.TypePTR), name+"._https._tcp.local.")
}

func (m *machine) lookUp(responder net.Conn, name string, kind dnsmessage.Type) string {
	m.t.Helper()
	message := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}}}
	question, err := message.Pack()
	must(m.t, err)
	m.waitFor("an answer for "+name, func() bool { // a datagram may be lost, and a name is not answered for while it is being probed
		must(m.t, responder.SetDeadline(time.Now().Add(3*time.Second)))
		_, err := responder.Write(question)
		packet := make([]byte, 9000)
		n, readErr := responder.Read(packet)
		return cmp.Or(err, readErr, message.Unpack(packet[:n])) == nil && len(message.Answers) > 0 && message.Answers[0].Header.Type == kind
	})
	return strings.ReplaceAll(message.GoString(), `\x5f`, "_")
}
