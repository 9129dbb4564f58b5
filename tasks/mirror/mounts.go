package mirror

import (
	"os"
	"sync"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"hutch/tasks/folder"
)

// mountTable says which mounts lie below a folder. A mount or an unmount there
// changes what the folder holds, and inotify says nothing of it.
type mountTable struct {
	mu     sync.Mutex
	file   *os.File
	points []string
}

func (t *mountTable) below(dir string) (points []string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.file == nil {
		// Not os.Open: Go's poller would take the news of a change for itself.
		fd, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		t.file = os.NewFile(uintptr(fd), "mountinfo")
	}
	if changed, _ := unix.Poll([]unix.PollFd{{Fd: int32(t.file.Fd()), Events: unix.POLLPRI}}, 0); changed != 0 || t.points == nil {
		t.points = nil
		mounts, err := mountinfo.GetMounts(nil)
		if err != nil {
			return nil, err
		}
		for _, m := range mounts {
			t.points = append(t.points, m.Mountpoint)
		}
	}
	for _, p := range t.points {
		if folder.Within(p, dir) {
			points = append(points, p)
		}
	}
	return points, nil
}
