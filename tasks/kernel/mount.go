package kernel

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Every mount made here has these attributes.
const harmless = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV

// NewMount makes a detached mount. An option is "flag" or "key=value".
func NewMount(kind string, attrs int, options ...string) (*os.File, error) {
	config, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("mount %s: %w", kind, err)
	}
	defer unix.Close(config)
	for _, option := range options {
		if key, value, ok := strings.Cut(option, "="); ok {
			err = unix.FsconfigSetString(config, key, value)
		} else {
			err = unix.FsconfigSetFlag(config, key)
		}
		if err != nil {
			return nil, fmt.Errorf("mount %s with %s: %w", kind, option, err)
		}
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return nil, fmt.Errorf("mount %s: %w", kind, err)
	}
	fd, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, attrs|harmless)
	if err != nil {
		return nil, fmt.Errorf("mount %s: %w", kind, err)
	}
	return os.NewFile(uintptr(fd), kind), nil
}

// Clone makes a detached bind mount of source, without the mounts below it.
// The source must be in the calling thread's mount namespace.
func Clone(source *os.File, attrs uint64) (*os.File, error) { return clone(source, attrs, 0) }

// CloneTree is Clone with the mounts below source, which keep their own attributes.
func CloneTree(source *os.File, attrs uint64) (*os.File, error) {
	return clone(source, attrs, unix.AT_RECURSIVE)
}

func clone(source *os.File, attrs uint64, flags uint) (*os.File, error) {
	fd, err := unix.OpenTree(int(source.Fd()), "", flags|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
	if err != nil {
		return nil, fmt.Errorf("bind %s: %w", source.Name(), err)
	}
	mount := os.NewFile(uintptr(fd), source.Name())
	if err := setAttr(mount, &unix.MountAttr{Attr_set: attrs | harmless, Propagation: unix.MS_PRIVATE}); err != nil {
		return nil, errors.Join(err, mount.Close())
	}
	return mount, nil
}

// MapIDs applies a map from NewIDMap to a mount that was never attached.
func MapIDs(mount, idmap *os.File) error {
	return setAttr(mount, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(idmap.Fd())})
}

func setAttr(mount *os.File, attr *unix.MountAttr) error {
	return os.NewSyscallError("mount_setattr", unix.MountSetattr(int(mount.Fd()), "", unix.AT_EMPTY_PATH, attr))
}

// Attach puts a detached mount at a path in the calling thread's mount
// namespace, making the mount point if need be.
func Attach(mount *os.File, at string) error {
	info, err := mount.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = os.MkdirAll(at, 0o755)
	} else {
		err = touch(at)
	}
	if err != nil {
		return err
	}
	if err := unix.MoveMount(int(mount.Fd()), "", unix.AT_FDCWD, at, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("mount at %s: %w", at, err)
	}
	return nil
}

// Detach undoes Attach. Mounts that were made from this one stay as they are.
func Detach(at string) error {
	return errors.Join(os.NewSyscallError("umount", unix.Unmount(at, unix.MNT_DETACH)), os.Remove(at))
}

func touch(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return unix.Mknod(path, unix.S_IFREG|0o444, 0)
}

// NewWorkshop returns a mount namespace that holds only an empty tmpfs. Before
// Linux 6.15 an overlay's layers must be attached in its maker's namespace, and
// this keeps them out of the host's. It vanishes with the core.
func NewWorkshop() (ns *os.File, err error) {
	err = OnThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return err
		}
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			return err
		}
		if ns, err = os.Open("/proc/thread-self/ns/mnt"); err != nil {
			return err
		}
		root, err := NewMount("tmpfs", 0, "mode=700")
		if err != nil {
			return err
		}
		defer root.Close()
		return Pivot(root, func() error { return nil })
	})
	if err != nil {
		ns.Close()
		return nil, fmt.Errorf("make a mount namespace: %w", err)
	}
	return ns, nil
}

// Pivot makes a detached mount the root of the calling thread's private mount
// namespace and drops all else. Just before that, furnish runs in the new root
// as its working directory.
func Pivot(root *os.File, furnish func() error) error {
	if err := Attach(root, "/"); err != nil {
		return err
	}
	if err := root.Chdir(); err != nil {
		return err
	}
	if err := furnish(); err != nil {
		return err
	}
	// This stacks the old root on the new one, from where it can be dropped.
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	return os.NewSyscallError("umount", unix.Unmount(".", unix.MNT_DETACH))
}
