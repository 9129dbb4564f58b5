package seal

import (
	"crypto/sha256"
	"io"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// frontier is the right edge of a tree: all that it takes to add to it, or to know its root.
type frontier struct {
	size  int64
	peaks []tlog.Hash // of its whole subtrees, largest first
}

func frontierAt(size int64, stored tlog.HashReader) (f frontier, err error) {
	var indexes []int64
	for level := bits.Len64(uint64(size)) - 1; level >= 0; level-- {
		if size>>level&1 == 1 {
			indexes = append(indexes, tlog.StoredHashIndex(level, size>>level-1))
		}
	}
	f.size = size
	f.peaks, err = stored.ReadHashes(indexes)
	return f, err
}

func (f frontier) clone() frontier { return frontier{f.size, slices.Clone(f.peaks)} }

// add calls store with each new hash, in the order in which tlog keeps them.
func (f *frontier) add(h tlog.Hash, store func(tlog.Hash)) {
	store(h)
	for n := f.size; n&1 == 1; n >>= 1 {
		last := len(f.peaks) - 1
		h, f.peaks = tlog.NodeHash(f.peaks[last], h), f.peaks[:last]
		store(h)
	}
	f.size, f.peaks = f.size+1, append(f.peaks, h)
}

func (f frontier) root() tlog.Hash {
	if f.size == 0 {
		return sha256.Sum256(nil)
	}
	h := f.peaks[len(f.peaks)-1]
	for _, peak := range slices.Backward(f.peaks[:len(f.peaks)-1]) {
		h = tlog.NodeHash(peak, h)
	}
	return h
}

func readHashes(file io.ReaderAt, indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		if _, err := file.ReadAt(hashes[i][:], index*tlog.HashSize); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}
