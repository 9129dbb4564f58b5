package pool

import (
	"errors"
	"math"
	"time"

	"hutch/tasks/tree"
)

// Volume is an open subvolume.
type Volume struct {
	tree.Dir
	shelf Shelf
	ID    string
}

// WithSnapshot calls use with a short-lived copy of the volume as it is now.
func (v *Volume) WithSnapshot(use func(*Volume) error) error {
	scratch, id := Shelf{v.shelf.pool, scratchShelf}, NewID()
	if err := scratch.Snapshot(v, id); err != nil {
		return err
	}
	still, err := scratch.Open(id)
	if err == nil {
		err = errors.Join(use(still), still.Close())
	}
	return errors.Join(err, scratch.Remove(id))
}

// Sync puts this volume on disk without waiting for other volumes' writes, as
// syncfs would. btrfs does just that for a snapshot.
func (v *Volume) Sync() error { return v.WithSnapshot(func(*Volume) error { return nil }) }

const scratchShelf = "scratch"

// clearScratch removes the short-lived copies that a killed core left.
func (p *Pool) clearScratch() error {
	scratch, err := p.Shelf(scratchShelf)
	if err != nil {
		return err
	}
	return scratch.clear()
}

// Seal makes the volume read-only for good.
func (v *Volume) Seal() error {
	return ioctl(v.Dir, "seal "+v.ID, iocSetFlags, new(uint64(subvolReadOnly)))
}

// Sealed reports whether Seal has been called.
func (v *Volume) Sealed() (bool, error) {
	var flags uint64
	err := ioctl(v.Dir, "read flags of "+v.ID, iocGetFlags, &flags)
	return flags&subvolReadOnly != 0, err
}

// Made returns when the volume was made or, as a snapshot, taken.
func (v *Volume) Made() (time.Time, error) {
	var info struct {
		_       [392]byte
		seconds int64
		nanos   uint32
		_       [100]byte
	}
	err := ioctl(v.Dir, "describe "+v.ID, iocSubvolInfo, &info)
	return time.Unix(info.seconds, int64(info.nanos)), err
}

// NoLimit lifts a volume's quota.
const NoLimit = -1

// Limit sets the volume's quota, in bytes. Held is how much of that its
// snapshots have taken: what they share with it no longer counts as its own.
func (v *Volume) Limit(bytes, held int64) error {
	args := struct {
		qgroup, flags, referenced, exclusive uint64
		_                                    [2]uint64
	}{flags: limitReferenced | limitExclusive, referenced: math.MaxUint64, exclusive: math.MaxUint64}
	if bytes != NoLimit {
		args.referenced, args.exclusive = uint64(bytes), uint64(max(bytes-held, 1))
	}
	return ioctl(v.Dir, "set the quota of "+v.ID, iocQgroupLimit, &args)
}
