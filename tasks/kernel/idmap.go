package kernel

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// IDPair makes the id Disk appear as the id Seen.
type IDPair struct{ Disk, Seen uint32 }

// mapping lets one child at a time wait for its id map. Each waits on a pipe, and
// two can hold each other's: if the core then exits, they wait for ever, with all
// of its descriptors.
var mapping sync.Mutex

// NewIDMap returns a user namespace for id-mapping mounts. It takes a process
// to make one, for which helper (hutch-init) serves.
func NewIDMap(helper string, uids, gids []IDPair) (*os.File, error) {
	convert := func(pairs []IDPair) (ids []syscall.SysProcIDMap) {
		for _, p := range pairs {
			ids = append(ids, syscall.SysProcIDMap{ContainerID: int(p.Disk), HostID: int(p.Seen), Size: 1})
		}
		return ids
	}
	cmd := exec.Command(helper, "wait")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, UidMappings: convert(uids), GidMappings: convert(gids)}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	mapping.Lock()
	err = cmd.Start()
	mapping.Unlock()
	if err != nil {
		return nil, fmt.Errorf("make a user namespace: %w", err)
	}
	defer cmd.Wait() //nolint:errcheck // the namespace outlives it, however it ends
	defer stdin.Close()
	return os.Open(fmt.Sprintf("/proc/%d/ns/user", cmd.Process.Pid))
}
