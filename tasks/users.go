package tasks

import (
	"errors"
	"hash/crc32"
	"sync"
)

const (
	// userCount is the size of a box's range of uids, each with a gid of the same number.
	userCount = 1 << 16
	// The ranges lie above those of accounts, subordinate ids and containers, and below 2^31.
	firstRange = 0x70000000
	ranges     = 4000
)

// users hands out uids. They appear in no account database and own nothing on
// disk, so one is free again as soon as its processes are gone.
type users struct {
	first uint32

	mu    sync.Mutex
	taken map[uint32]bool
}

func newUsers(box string) *users {
	return &users{first: firstRange + crc32.ChecksumIEEE([]byte(box))%ranges*userCount, taken: map[uint32]bool{}}
}

// take returns the lowest free uid, whose view of the pool most likely exists.
func (u *users) take() (uint32, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for uid := u.first; uid < u.first+userCount; uid++ {
		if !u.taken[uid] {
			u.taken[uid] = true
			return uid, nil
		}
	}
	return 0, errors.New("every uid of the box is in use")
}

func (u *users) set(uid uint32, taken bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.taken[uid] = taken
}
