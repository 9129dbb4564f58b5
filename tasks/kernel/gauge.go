package kernel

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Gauge is an open file of counters in sysfs or a cgroup. Opening one costs ten
// times as much as reading it, so those read at a task's exit are opened ahead.
type Gauge struct{ file *os.File }

// OpenGauge opens a gauge. One that does not exist reads as 0.
func OpenGauge(path string) Gauge {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0) // os.Open would add it to Go's poller
	if err != nil {
		return Gauge{}
	}
	return Gauge{os.NewFile(uintptr(fd), path)}
}

// Read returns the number on the first line that starts with key, or 0.
func (g Gauge) Read(key string) int64 {
	var buf [1024]byte
	n, _ := unix.Pread(int(g.file.Fd()), buf[:], 0)
	for line := range strings.Lines(string(buf[:max(n, 0)])) {
		if rest, ok := strings.CutPrefix(line, key); ok {
			number, _ := strconv.ParseInt(strings.TrimSpace(rest), 10, 64)
			return number
		}
	}
	return 0
}

// Close closes the gauge.
func (g Gauge) Close() { g.file.Close() }
