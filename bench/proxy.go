package main

import (
	"bufio"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"hutch/e2e/rig"
	"hutch/internal/inside"
	"hutch/proxy/authority"
)

const (
	origin     = "origin.test"
	originAddr = "127.0.0.2"
	proxyRuns  = 7
	benchKey   = "sk-bench-0123456789abcdef"
)

// benchProxy runs the same client inside a task, and outside through each peer.
func benchProxy(scratch string) {
	check(rig.Shadow("/etc/hosts", "127.0.0.1 localhost\n"+originAddr+" "+origin+"\n"))
	check(rig.Shadow("/etc/resolv.conf", "nameserver 127.0.0.1\n"))
	dir := filepath.Join(scratch, "proxy")
	check(errors.Join(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o777), os.Chmod(scratch, 0o755), os.Mkdir(dir+"/empty", 0o755)))
	raw, web := serveBytes(), serveEvents(dir)
	defer raw.Close()
	defer web.Close()
	defer startPeer(dir, "127.0.0.1:3128", squidConfig, "squid", "-N", "-f")()
	defer startPeer(dir, "127.0.0.1:8888", tinyproxyConfig, "tinyproxy", "-d", "-c")()
	b := must(rig.NewBox())
	defer remove(b)
	store := b.Command(dir, "vault", "set", "TOKEN", "--host", origin+":"+portOf(web.Listener))
	store.Stdin = strings.NewReader(benchKey)
	check(store.Run())

	self := must(os.Executable())
	outside := func(args ...string) *exec.Cmd { return exec.Command(self, append([]string{loadMode}, args...)...) }
	inTask := func(flags ...string) func(...string) *exec.Cmd {
		return func(args ...string) *exec.Cmd {
			run := append([]string{"run", "--read", self, "--allow", "lan:" + origin + ":" + portOf(raw), "--allow", "lan:" + origin + ":" + portOf(web.Listener)}, flags...)
			return b.Command(dir+"/empty", append(append(run, "--", self, loadMode), args...)...)
		}
	}
	// by returns a contender whose client prints the time that one unit of its job took.
	by := func(name string, where func(...string) *exec.Cmd, args ...string) *contender {
		return &contender{name: name, measure: func() time.Duration {
			cmd := where(args...)
			cmd.Stderr = os.Stderr
			return time.Duration(must(strconv.ParseInt(string(must(cmd.Output())), 10, 64)))
		}}
	}
	ours := strings.TrimPrefix(inside.ProxyURL, "http://")
	for _, job := range []struct{ mode, title string }{{"connect", "10,000 new connections, from 16 clients"}, {"stream", "One stream of 1 GB"}} {
		to := origin + ":" + portOf(raw)
		hutch, redirected := by("hutch", inTask(), job.mode, to, ours), by("hutch, redirected", inTask(), job.mode, to, "")
		squid, tiny := by("squid", outside, job.mode, to, "127.0.0.1:3128"), by("tinyproxy", outside, job.mode, to, "127.0.0.1:8888")
		all := []*contender{hutch, redirected, squid, tiny, by("no proxy", outside, job.mode, to, "")}
		race(proxyRuns, 200*time.Millisecond, all...)
		report(job.title, all...)
		target(hutch, squid, 0.5)
		target(hutch, tiny, map[string]float64{"connect": 1, "stream": 0.5}[job.mode])
	}
	for _, job := range []struct{ mode, title string }{{"request", "1,000 HTTPS requests, one after another"}, {"event", "1,000 events, each from its write to its read"}} {
		to := origin + ":" + portOf(web.Listener)
		all := []*contender{by("no proxy", outside, job.mode, to, ""), by("hutch, spliced", inTask(), job.mode, to, ours),
			by("hutch, with a secret", inTask("--secret", "TOKEN"), job.mode, to, ours)}
		race(proxyRuns, 200*time.Millisecond, all...)
		report(job.title, all...)
	}
}

const (
	squidConfig = `http_port 127.0.0.1:3128
acl origin dstdomain origin.test
http_access allow origin
http_access deny all
cache deny all
access_log daemon:DIR/access.log
cache_log DIR/cache.log
pid_filename none
pinger_enable off
visible_hostname bench
shutdown_lifetime 0 seconds
`
	tinyproxyConfig = "Port 8888\nListen 127.0.0.1\nMaxClients 512\nLogFile \"DIR/tinyproxy.log\"\nLogLevel Critical\n"
)

func startPeer(dir, address, config string, command ...string) (stop func()) {
	path := filepath.Join(dir, command[0]+".conf")
	check(os.WriteFile(path, []byte(strings.ReplaceAll(config, "DIR", dir)), 0o644))
	cmd := exec.Command(command[0], append(command[1:], path)...)
	cmd.Stderr = os.Stderr
	check(cmd.Start())
	listens := func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}
	if !rig.Eventually(listens) {
		panic(command[0] + " did not start")
	}
	return func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() }
}

func portOf(l net.Listener) string { return strconv.Itoa(l.Addr().(*net.TCPAddr).Port) }

// serveBytes answers a line that is a number with that many bytes.
func serveBytes() net.Listener {
	l, zeros := must(net.Listen("tcp", originAddr+":0")), make([]byte, 1<<20)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				line, err := bufio.NewReaderSize(conn, 16).ReadString('\n')
				for left, _ := strconv.Atoi(strings.TrimSpace(line)); left > 0 && err == nil; left -= len(zeros) {
					_, err = conn.Write(zeros[:min(left, len(zeros))])
				}
			}()
		}
	}()
	return l
}

// serveEvents answers / with a little JSON, and /events with a stream of the times at which it wrote.
func serveEvents(dir string) *httptest.Server {
	ca := must(authority.Open(filepath.Join(dir, "ca.key"), "bench"))
	check(os.WriteFile(dir+"/ca.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Root().Raw}), 0o644))
	check(os.Setenv("SSL_CERT_FILE", dir+"/ca.crt"))
	s := &httptest.Server{Listener: must(net.Listen("tcp", originAddr+":0")), TLS: &tls.Config{Certificates: []tls.Certificate{*must(ca.For(origin))}}}
	s.Config = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sent := r.Header.Get("Authorization"); sent != "Bearer " && sent != "Bearer" && sent != "Bearer "+benchKey {
			http.Error(w, "the placeholder was not replaced", http.StatusUnauthorized)
		} else if r.URL.Path == "/" {
			_, _ = io.WriteString(w, `{"items":[`+strings.Repeat(`{"id":1,"name":"thing"},`, 40)+`{}]}`) // the client shows a failure
		}
		for r.URL.Path == "/events" && r.Context().Err() == nil {
			fmt.Fprintf(w, "data: %d\n\n", time.Now().UnixNano())
			w.(http.Flusher).Flush()
			time.Sleep(time.Millisecond)
		}
	})}
	s.StartTLS()
	return s
}
