package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"hutch/e2e/rig"
)

const (
	cgroupRoot       = "/sys/fs/cgroup"
	confinedVariable = "HUTCH_BENCH_CONFINED"
)

// confineCgroups keeps the container runtimes, which make cgroups at the top of
// each v1 hierarchy, below the cgroups that this process is in. It runs the
// program again in a cgroup namespace, and returns there.
func confineCgroups() {
	if _, err := os.Stat(cgroupRoot + "/cgroup.controllers"); err == nil {
		return // on v2 they tidy up after themselves
	}
	own := map[string]string{} // by hierarchy; v2's is ""
	for line := range strings.Lines(string(must(os.ReadFile("/proc/self/cgroup")))) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		own[fields[1]] = fields[2]
	}
	if os.Getenv(confinedVariable) != "" {
		remount(own)
		return
	}
	pid := []byte(strconv.Itoa(os.Getpid()))
	var undo []func() error
	for hierarchy, path := range own {
		parent := filepath.Join(mountPoint(hierarchy), path)
		child := filepath.Join(parent, fmt.Sprint("hutch-bench-", os.Getpid()))
		check(os.Mkdir(child, 0o755))
		for _, name := range []string{"cpuset.cpus", "cpuset.mems"} { // which a v1 cpuset does not inherit
			if value, err := os.ReadFile(filepath.Join(parent, name)); err == nil {
				check(os.WriteFile(filepath.Join(child, name), value, 0))
			}
		}
		check(os.WriteFile(filepath.Join(child, "cgroup.procs"), pid, 0))
		undo = append(undo, func() error {
			err := os.WriteFile(filepath.Join(parent, "cgroup.procs"), pid, 0)
			// After an interrupt, its boxes are still shutting down.
			if !rig.Eventually(func() bool { return exec.Command("find", child, "-depth", "-type", "d", "-delete").Run() == nil }) {
				err = errors.Join(err, fmt.Errorf("%s is still in use", child))
			}
			return err
		})
	}
	status := rig.Again(confinedVariable, &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWCGROUP | unix.CLONE_NEWNS})
	var err error
	for _, do := range undo {
		err = errors.Join(err, do())
	}
	rig.Must(err)
	os.Exit(status)
}

func mountPoint(hierarchy string) string {
	return filepath.Join(cgroupRoot, cmp.Or(strings.TrimPrefix(hierarchy, "name="), "unified"))
}

func remount(hierarchies map[string]string) {
	for hierarchy := range hierarchies {
		kind := "cgroup"
		if hierarchy == "" {
			kind = "cgroup2"
		}
		check(unix.Unmount(mountPoint(hierarchy), unix.MNT_DETACH))
		check(unix.Mount(kind, mountPoint(hierarchy), kind, 0, hierarchy))
	}
}
