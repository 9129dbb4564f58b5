package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"hutch/tasks/kernel"
)

const memory, index = "resident kB", "open index"

// census counts all that a box could leak.
func (b *box) census(metrics device) map[string]int {
	b.t.Helper()
	metrics.url = b.stranger().url // each core has a port of its own
	figures := metrics.expect(http.StatusOK, "GET /metrics", "")
	figure := func(name string) int {
		value, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^` + name + ` (.+)`).FindStringSubmatch(figures)[1], 64)
		must(b.t, err)
		return int(value)
	}
	counts := map[string]int{
		"goroutines": figure("go_goroutines"), memory: figure("process_resident_memory_bytes") >> 10,
		"units": len(b.units()), "files": len(strings.Fields(b.host(`cd "$HUTCH_HOME"; find run tasks journal mirrors -maxdepth 1`))),
	}
	for _, target := range b.descriptors() {
		kind, _, isSpecial := strings.Cut(target, ":")
		switch {
		case strings.Contains(target, "/index.db"):
			counts[index]++
		case isSpecial:
			counts["open "+kind]++
		default:
			counts["open files"]++
		}
	}
	proc, err := os.OpenRoot("/proc") // which the core's namespace lacks
	must(b.t, err)
	defer proc.Close()
	workshop := b.workshop()
	defer workshop.Close()
	must(b.t, kernel.In(workshop, func() error {
		mounts, err := proc.ReadFile("thread-self/mountinfo")
		counts["mounts"], counts["subvolumes"] = strings.Count(string(mounts), "\n"), subvolumesIn("/pool.img/raw")+subvolumesIn("/bases.img/raw")
		return err
	}))
	return counts
}

func (b *box) units() []string {
	return strings.Fields(b.host(`find /sys/fs/cgroup -name "hutch_$1-*.service" -printf '%f\n' 2>/dev/null | sort -u`, b.ID))
}

// workshop opens the mount namespace in which the core has its pool.
func (b *box) workshop() *os.File {
	b.t.Helper()
	for link, target := range b.descriptors() {
		if !strings.HasPrefix(target, "mnt:") {
			continue
		}
		if ns, err := os.Open(link); err == nil {
			if kernel.In(ns, func() error { return syscall.Access("/pool.img/raw", 0) }) == nil {
				return ns
			}
			ns.Close()
		}
	}
	b.t.Fatal("the core holds no namespace with its pool")
	return nil
}

// descriptors returns what each of the core's leads to.
func (b *box) descriptors() map[string]string {
	links, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", b.PID()))
	must(b.t, err)
	targets := map[string]string{}
	for _, link := range links {
		if target, closed := os.Readlink(link); closed == nil {
			targets[link] = target
		}
	}
	return targets
}

func subvolumesIn(top string) (n int) {
	const subvolumeInode = 256
	_ = filepath.WalkDir(top, func(path string, _ fs.DirEntry, _ error) error { // what goes meanwhile is not counted
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) != nil || stat.Ino != subvolumeInode || path == top {
			return nil //nolint:nilerr // as above
		}
		n++
		return fs.SkipDir
	})
	return n
}
