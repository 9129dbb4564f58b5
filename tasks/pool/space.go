package pool

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"hutch/internal/fault"
	"hutch/internal/limits"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"
)

const (
	// minSize is the smallest pool worth having on a tight disk.
	minSize = 512 << 20
	// growStep is one btrfs data chunk.
	growStep = 1 << 30
)

// ErrFull means that neither the pool nor the host's disk has room.
var ErrFull = errors.New("the pool is full and cannot grow")

// Space returns the pool's size and how much of it is free.
func (p *Pool) Space() (size, free int64, err error) {
	var fs unix.Statfs_t
	err = unix.Fstatfs(p.root.FD(), &fs)
	free = int64(fs.Bavail) * fs.Bsize
	for _, g := range p.unsynced { // which statfs counts as free until the next commit
		free -= g.Read("")
	}
	return int64(fs.Blocks) * fs.Bsize, max(free, 0), err
}

// MakeRoom grows the pool to hold need more bytes and still have headroom. It
// makes do without the headroom when the host's disk is tight.
func (p *Pool) MakeRoom(need int64) error {
	// Once btrfs doubts its quotas it stops counting, and no disk cap holds.
	if p.doubted.Read("") != 0 {
		if err := recountQuotas(p.root); err != nil {
			return err
		}
	}
	// btrfs reserves far more than it writes, and a large copy crawls unless that fits.
	wanted := need + max(p.headroom, min(4*need, 2*growStep))
	if _, free, err := p.Space(); err != nil || free >= wanted {
		return err
	}
	p.growing.Lock()
	defer p.growing.Unlock()
	_, free, err := p.Space()
	if err != nil {
		return err
	}
	spare, err := p.image.hostSpare()
	if err != nil {
		return err
	}
	if free+spare < need+limits.PoolRoom {
		return fault.Busy.Errorf("%w: %s is needed and %s is left; free some with hutch rm, or make room on the disk that holds %s",
			ErrFull, units.BytesSize(float64(need+limits.PoolRoom)), units.BytesSize(float64(free+spare)), p.image.file.Name())
	}
	lacking := wanted - free
	more := min((lacking+growStep-1)/growStep*growStep, spare)
	if more <= 0 {
		return nil
	}
	if err := p.image.grow(more); err != nil {
		return fmt.Errorf("grow the pool: %w", err)
	}
	return resizeToDevice(p.root)
}

func (p *Pool) quotaRecords() (ids []uint64, err error) {
	groups, err := os.ReadDir(p.sysfs + "/qgroups")
	for _, g := range groups {
		if id, notOne := strconv.ParseUint(strings.TrimPrefix(g.Name(), "0_"), 10, 64); notOne == nil {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Tidy drops the quota records of removed volumes, which kernels before 6.11 leave behind.
func (p *Pool) Tidy() error {
	ids, err := p.quotaRecords()
	for _, id := range ids {
		if !hasRootItem(p.root, id, rootItem) {
			_ = ioctl(p.root, "drop a quota", iocQgroupCreate, &[2]uint64{0, id}) // refused while it still counts something
		}
	}
	return err
}

// Reclaim hurries btrfs to free the space of removed volumes, and reports whether more is to come.
func (p *Pool) Reclaim() (more bool, err error) {
	more = hasRootItem(p.root, orphans, orphanItem)
	err = ioctl(p.root, "sync", iocSync, new(byte)) // unlike syncfs, this wakes the cleaner
	time.Sleep(50 * time.Millisecond)
	return more, err
}
