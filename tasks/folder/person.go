// Package folder opens host paths for a person, with that person's rights and
// no others, and says which paths may be given to a task at all.
package folder

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Person is a local user, as the kernel vouched for them on the socket.
type Person struct {
	UID    uint32   `json:"uid"`
	GID    uint32   `json:"gid"`
	Groups []uint32 `json:"groups,omitempty"`
}

var core = sync.OnceValue(func() (p Person) {
	groups, _ := os.Getgroups() // none is the safe answer
	for _, g := range groups {
		p.Groups = append(p.Groups, uint32(g))
	}
	p.GID = uint32(os.Getgid())
	return p
})

// Do runs do as p, without any capability. That holds for the calling goroutine
// only, not for those that it starts. Calls do not nest.
func (p Person) Do(do func() error) error {
	if p.UID == 0 {
		return do()
	}
	self := core()
	runtime.LockOSThread()
	defer func() {
		if err := errors.Join(setEffective(unix.SYS_SETRESUID, 0), self.setGroups()); err != nil {
			panic(fmt.Sprint("cannot take back root's rights: ", err))
		}
		runtime.UnlockOSThread()
	}()
	if err := errors.Join(p.setGroups(), setEffective(unix.SYS_SETRESUID, p.UID)); err != nil {
		return fmt.Errorf("act as uid %d: %w", p.UID, err)
	}
	return do()
}

// These are raw calls, because Go's wrappers change every thread.

func (p Person) setGroups() error {
	_, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(p.Groups)), uintptr(unsafe.Pointer(unsafe.SliceData(p.Groups))), 0)
	if errno != 0 {
		return errno
	}
	return setEffective(unix.SYS_SETRESGID, p.GID)
}

func setEffective(call uintptr, id uint32) error {
	const unchanged = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(call, unchanged, uintptr(id), unchanged); errno != 0 {
		return errno
	}
	return nil
}
