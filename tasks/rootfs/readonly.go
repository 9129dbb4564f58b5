package rootfs

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hutch/internal/fault"
	"hutch/internal/show"
	"hutch/tasks/kernel"
)

// MakeReadOnly mounts paths below at over themselves, read-only, in the slot whose mount
// namespace is ns. So are the folders on the way to each, as they are, since a mount cannot be renamed away.
func MakeReadOnly(ns *os.File, at string, paths []string) error {
	attrs := map[string]uint64{}
	for _, path := range paths {
		for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
			if _, has := attrs[dir]; !has {
				attrs[dir] = 0
			}
		}
		attrs[path] = unix.MOUNT_ATTR_RDONLY
	}
	return kernel.In(ns, func() error {
		for _, path := range slices.SortedFunc(maps.Keys(attrs), outerFirst) {
			err := cover(filepath.Join(at, path), attrs[path])
			if errors.Is(err, os.ErrNotExist) {
				return fault.Invalid.Errorf("%s is to be read-only, and is not in the workspace; make it, or hide it", show.Name(path))
			}
			if err != nil {
				return fmt.Errorf("make %s read-only: %w", show.Name(path), err)
			}
		}
		return nil
	})
}

func outerFirst(a, b string) int {
	return len(strings.TrimPrefix(a, ".")) - len(strings.TrimPrefix(b, "."))
}

func cover(path string, attrs uint64) error {
	if err := requireNoLink(path); err != nil {
		return fault.Invalid.Errorf("%w", err)
	}
	source, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	mount, err := kernel.CloneTree(source, attrs)
	if err != nil {
		return err
	}
	return errors.Join(kernel.Attach(mount, path), mount.Close())
}
