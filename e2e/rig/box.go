package rig

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"hutch/client"
	"hutch/core/api"
)

// Patience is how long anything may take, on a busy machine.
const Patience = 45 * time.Second

// Box is a box in a folder of its own.
type Box struct {
	client.Client
	Flags []string // for hutchd
	Env   []string // for hutchd
	ID    string
	// Network is the path of a network namespace for the core, if it is to have its own.
	Network string

	bin    string // the programs' folder; if empty, they are on the PATH
	dir    string
	core   *exec.Cmd
	exited chan error
}

// NewBox makes a box and starts its core.
func NewBox(flags ...string) (*Box, error) { return NewBoxFrom("", flags...) }

// NewBoxFrom is NewBox with the programs in the folder bin.
func NewBoxFrom(bin string, flags ...string) (*Box, error) {
	return newBox(&Box{bin: bin, Flags: flags})
}

// NewBoxIn is NewBox in a network namespace.
func NewBoxIn(network string, flags ...string) (*Box, error) {
	return newBox(&Box{Network: network, Flags: flags})
}

func newBox(b *Box) (*Box, error) {
	dir, err := os.MkdirTemp("/var/tmp", "hutch-box-") // /tmp may be too small for a pool
	if err != nil {
		return nil, err
	}
	b.Home, b.dir = filepath.Join(dir, "home"), dir
	if err := errors.Join(os.Chmod(dir, 0o755), b.Start()); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return b, nil
}

// Start starts a core and waits until it is ready.
func (b *Box) Start() error {
	log, err := os.OpenFile(filepath.Join(b.dir, "stderr"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	core := CommandIn(b.Network, filepath.Join(b.bin, "hutchd"), append([]string{"--home", b.Home, "--listen", "127.0.0.1:0"}, b.Flags...)...)
	core.Env, core.Stderr = append(os.Environ(), b.Env...), log
	core.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	started, exited := make(chan error), make(chan error, 1)
	go func() {
		runtime.LockOSThread() // the signal above comes when this thread ends
		err := core.Start()
		if started <- err; err == nil {
			exited <- core.Wait()
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	b.core, b.exited = core, exited
	ready := func() bool {
		status, err := b.Status()
		b.ID = status.ID
		return err == nil || len(exited) > 0
	}
	if !Eventually(ready) || len(exited) > 0 {
		return errors.Join(fmt.Errorf("hutchd did not come up:\n%s", b.Log()), b.Signal(syscall.SIGKILL))
	}
	return nil
}

// Status asks the core for its status.
func (b *Box) Status() (api.Status, error) {
	return b.Call[api.Status](client.Get, "/status", nil)
}

// PID returns the running core's.
func (b *Box) PID() int { return b.core.Process.Pid }

// Signal signals the core and waits for it to exit. Signal 0 only waits.
func (b *Box) Signal(sig syscall.Signal) error {
	_ = b.core.Process.Signal(sig) // it may have gone by itself
	err := <-b.exited
	b.core = nil
	if sig == syscall.SIGKILL {
		return nil
	}
	return err
}

// Log returns what the box's cores have printed.
func (b *Box) Log() string {
	text, _ := os.ReadFile(filepath.Join(b.dir, "stderr"))
	return string(text)
}

// Command returns a hutch command for this box, to run in dir.
func (b *Box) Command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(b.bin, "hutch"), args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "HUTCH_HOME="+b.Home)
	return cmd
}

// Remove shuts the box down, checks that it left nothing behind, and deletes it.
// It returns the last Log.
func (b *Box) Remove() (log string, err error) {
	if b.Env = nil; b.core == nil {
		if err := b.Start(); err != nil {
			return b.Log(), err
		}
	}
	err = errors.Join(b.Signal(syscall.SIGINT), b.Leftovers())
	return b.Log(), errors.Join(err, os.RemoveAll(b.dir))
}

// Leftovers reports any loop device, process, cgroup or firewall table of the box's.
func (b *Box) Leftovers() (err error) {
	for pattern, mark := range map[string]string{
		"/sys/block/loop*/loop/backing_file": b.Home,
		"/proc/[0-9]*/mountinfo":             b.Home,
	} {
		files, _ := filepath.Glob(pattern)
		for _, f := range files {
			if text, _ := os.ReadFile(f); bytes.Contains(text, []byte(mark)) {
				err = errors.Join(err, fmt.Errorf("%s still names the box", f))
			}
		}
	}
	// Processes live in its cgroups, so those cover them.
	cgroups, _ := exec.Command("find", "/sys/fs/cgroup", "-name", "hutch_"+b.ID+"*").Output()
	tables, nftErr := CommandIn(b.Network, "nft", "list", "tables").Output()
	if len(cgroups) > 0 || strings.Contains(string(tables), b.ID) {
		err = errors.Join(err, fmt.Errorf("left behind: %s%s", cgroups, tables))
	}
	return errors.Join(err, nftErr)
}

// Eventually reports whether a condition comes true within Patience.
func Eventually(done func() bool) bool {
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
