package systemd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// managed are the v1 controllers that a private manager is given.
var managed = []string{"name=systemd", "cpu", "cpuacct", "memory", "pids"}

// leaf takes the processes that stand in the way of delegation on cgroup v2.
const leaf = "hutch-host"

// place is where this process stands in one hierarchy.
type place struct {
	hierarchy string // empty for cgroup v2
	dir       string
}

// ownCgroups returns this process's cgroups in the hierarchies that Hutch uses.
func ownCgroups() ([]place, error) {
	lines, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return nil, err
	}
	var places []place
	for line := range strings.Lines(string(lines)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		hierarchy, path := fields[1], strings.TrimSuffix(fields[2], "/"+leaf)
		controller, _, _ := strings.Cut(hierarchy, ",")
		if hierarchy != "" && !slices.Contains(managed, controller) {
			continue
		}
		for _, m := range mounts {
			isV2 := m.FSType == "cgroup2"
			if isV2 && hierarchy == "" || !isV2 && slices.Contains(strings.Split(m.VFSOptions, ","), controller) {
				places = append(places, place{hierarchy, filepath.Join(m.Mountpoint, strings.TrimPrefix(path, m.Root))})
				break
			}
		}
	}
	if !slices.ContainsFunc(places, func(p place) bool { return p.hierarchy == "" }) {
		return nil, errors.New("no cgroup v2 tree is mounted; mount one at /sys/fs/cgroup, or at /sys/fs/cgroup/unified beside v1")
	}
	return places, nil
}

// CheckCgroups reports a controller that tasks need and the machine lacks.
func CheckCgroups() error {
	places, err := ownCgroups()
	if err != nil {
		return err
	}
	var have []string
	for _, p := range places {
		have = append(have, strings.Split(p.hierarchy, ",")...)
	}
	v2, _ := os.ReadFile("/sys/fs/cgroup/cgroup.controllers") // absent on v1
	have = append(have, strings.Fields(string(v2))...)
	for _, controller := range []string{"cpu", "memory", "pids"} {
		if !slices.Contains(have, controller) {
			return fmt.Errorf("the %s cgroup controller is off; boot with cgroup_enable=%[1]s, or delegate it to this container", controller)
		}
	}
	return nil
}

// delegate hands the controllers of a v2 cgroup to its children. The kernel
// allows that only in a cgroup with no processes, so as in any container that
// nests others, those move one level down first.
func delegate(dir string) (err error) {
	for range 10 {
		err = write(filepath.Join(dir, "cgroup.subtree_control"), "+cpu +memory +pids")
		if !errors.Is(err, unix.EBUSY) && !errors.Is(err, unix.EOPNOTSUPP) {
			break
		}
		pids, readErr := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
		if err := errors.Join(readErr, os.MkdirAll(filepath.Join(dir, leaf), 0o755)); err != nil {
			return err
		}
		for pid := range strings.FieldsSeq(string(pids)) {
			_ = write(filepath.Join(dir, leaf, "cgroup.procs"), pid) // it may have exited
		}
	}
	return err
}

// removeCgroup removes an empty cgroup and those below it.
func removeCgroup(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if e.IsDir() && err == nil {
			err = removeCgroup(filepath.Join(dir, e.Name()))
		}
	}
	if err == nil {
		err = unix.Rmdir(dir)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("remove cgroup %s: %w", dir, err)
	}
	return nil
}
