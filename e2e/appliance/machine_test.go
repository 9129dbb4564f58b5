//go:build image

// Package appliance tests Hutch OS under QEMU, as its owner would use it. Run it with make test-image and make drill-image.
package appliance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"hutch/core/api"
	"hutch/e2e/rig"
)

// patience is several times the longest wait under emulation.
const patience = 8 * time.Minute

// builds has the keys, and a folder for each release that make has built.
var builds = cmp.Or(os.Getenv("IMAGES"), "../../.tools/images")

func TestMain(m *testing.M) {
	rig.Isolate()
	rig.Must(rig.UseBin("../../bin"))
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Fatalf("%q lacks %q", text, want)
		}
	}
}

// machine is a VM, and its owner's laptop.
type machine struct {
	t           *testing.T
	dir, port   string
	environment []string

	qemu     *exec.Cmd
	keyboard io.Writer
	started  time.Time
	off      chan struct{}

	mu      sync.Mutex
	console []byte // of this boot
	read    int
}

// newMachine returns one that has release 1 on its disk, and whose firmware has taken its keys.
func newMachine(t *testing.T, environment ...string) *machine {
	t.Parallel()
	m := &machine{t: t, dir: t.TempDir(), port: freePort(t), environment: environment}
	m.powerOn()
	t.Cleanup(m.cutPower)
	m.waitUntilOff()
	return m
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func (m *machine) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.console = append(m.console, p...)
	return len(p), nil
}

func (m *machine) powerOn(args ...string) {
	m.t.Helper()
	m.console, m.read, m.started, m.off = nil, 0, time.Now(), make(chan struct{})
	qemu, off := exec.Command("../../image/os/vm", append([]string{m.dir, builds + "/1/hutch.img", m.port}, args...)...), m.off
	qemu.Env, qemu.Stdout, qemu.Stderr, qemu.WaitDelay = append(os.Environ(), m.environment...), m, m, time.Second
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	keyboard, err := qemu.StdinPipe()
	must(m.t, cmp.Or(err, qemu.Start()))
	m.qemu, m.keyboard = qemu, keyboard
	go func() {
		_ = qemu.Wait() // its console says more
		close(off)
	}()
}

func (m *machine) cutPower() {
	_ = m.qemu.Process.Kill() // it may be off
	<-m.off
}

func (m *machine) isOff() bool {
	select {
	case <-m.off:
		return true
	default:
		return false
	}
}

func (m *machine) waitFor(what string, holds func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		wasOff := m.isOff()
		if holds() {
			m.t.Logf("%3.0f s after power on: %s", time.Since(m.started).Seconds(), what)
			return
		}
		if wasOff || time.Now().After(deadline) {
			m.cutPower()
			m.t.Fatalf("never came: %s. The console ends: %q", what, m.console[max(len(m.console)-3000, 0):])
		}
	}
}

// waitUntilOff is also for a restart, at which QEMU ends.
func (m *machine) waitUntilOff() {
	m.t.Helper()
	m.waitFor("off", m.isOff)
}

// shows waits for the console to show something new, and returns the pattern's last group.
func (m *machine) shows(pattern string) (group string) {
	m.t.Helper()
	m.waitFor(pattern, func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		at := regexp.MustCompile(pattern).FindSubmatchIndex(m.console[m.read:])
		if at != nil {
			group, m.read = string(m.console[m.read+at[len(at)-2]:m.read+at[len(at)-1]]), m.read+at[len(at)-1]
		}
		return at != nil
	})
	return group
}

func (m *machine) answer(prompt, line string) {
	m.t.Helper()
	m.shows(prompt)
	fmt.Fprintln(m.keyboard, line)
}

func (m *machine) boots(release int) {
	m.t.Helper()
	m.powerOn("-monitor", "unix:monitor,server,nowait")
	if got := m.shows(`release (\d+), is ready`); got != fmt.Sprint(release) {
		m.t.Fatalf("it runs release %s, want %d", got, release)
	}
}

// claim logs in with what the console shows.
func (m *machine) claim() {
	m.t.Helper()
	fingerprint, code := m.shows(`fingerprint is (\w+)\s`), m.shows(`Setup code: (\S+)\s`)
	m.hutch("login", "https://127.0.0.1:"+m.port+"/pair#code="+code+"&sha256="+fingerprint)
}

func (m *machine) try(args ...string) (string, error) {
	var problem bytes.Buffer
	cmd := exec.CommandContext(m.t.Context(), "hutch", args...)
	cmd.Env, cmd.Stderr, cmd.Stdin = []string{"HOME=" + m.dir, "PATH=" + os.Getenv("PATH")}, &problem, strings.NewReader("")
	if slices.Contains([]string{"vault", "backup", "restore"}, args[0]) {
		cmd.Stdin = strings.NewReader("a long and secret value\n")
	}
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("hutch %s: %w: %s%s", strings.Join(args, " "), err, out, &problem)
	}
	return string(out), err
}

func (m *machine) hutch(args ...string) string {
	m.t.Helper()
	out, err := m.try(args...)
	must(m.t, err)
	return out
}

func (m *machine) refuses(want string, args ...string) {
	m.t.Helper()
	_, err := m.try(args...)
	contains(m.t, fmt.Sprint(err), want)
}

func decode[T any](m *machine, args ...string) (value T) {
	m.t.Helper()
	must(m.t, json.Unmarshal([]byte(m.hutch(append([]string{"--json"}, args...)...)), &value))
	return value
}

func (m *machine) system() api.System { return decode[api.System](m, "update", "status") }

func (m *machine) run(script string, flags ...string) string {
	m.t.Helper()
	return m.hutch(append(append([]string{"run", "-q", "-w", "w"}, flags...), "--", "sh", "-ec", script)...)
}

// page returns one of the portal's, as the owner's device gets it.
func (m *machine) page(path string) string {
	m.t.Helper()
	var login struct{ URL, Credential string }
	stored, err := os.ReadFile(m.dir + "/.config/hutch/login.json")
	must(m.t, cmp.Or(err, json.Unmarshal(stored, &login)))
	page, err := exec.Command("curl", "-fsSk", "--noproxy", "*", "--oauth2-bearer", login.Credential, login.URL+path).CombinedOutput()
	must(m.t, err)
	return string(page)
}

// settle gives the box a workspace, a task and a key, and returns the check that it still has them.
func (m *machine) settle() (check func()) {
	m.t.Helper()
	m.hutch("workspace", "create", "w")
	m.run("echo clover > stored", "--keep")
	m.hutch("vault", "set", "TOKEN", "--host", "allowed.test")
	return func() {
		m.t.Helper()
		contains(m.t, m.run(`cat stored; test -n "$TOKEN"`, "--secret", "TOKEN", "--allow", "allowed.test"), "clover")
		contains(m.t, m.hutch("log"), "echo clover")
	}
}

// serve returns the URL at which a VM finds a handler.
func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "127.0.0.1", "10.0.2.2", 1) // QEMU's name for this namespace's loopback
}

func hutchRelease(t *testing.T, keys string, args ...string) {
	t.Helper()
	if out, err := exec.Command("hutch-release", append([]string{"--keys", keys}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// publish returns a new site, with a release.
func publish(t *testing.T, keys string, release int) (dir string, handler http.Handler) {
	dir = t.TempDir()
	hutchRelease(t, keys, "publish", filepath.Join(builds, fmt.Sprint(release)), dir)
	return dir, http.FileServer(http.Dir(dir))
}
