package slots

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"hutch/image/release"
	"hutch/internal/fault"
)

// Release is one whose signatures hold.
type Release interface {
	PartSize(name string) int64
	Copy(ctx context.Context, name string, to io.Writer, old *io.SectionReader, progress func(int64)) error
	Verify(name string, written io.Reader) error
}

// Install writes a release to the idle slot, for the next boot to try. The slot has no boot entry
// meanwhile, and gets one last of all, so an install that is cut off anywhere is simply done again.
func (d Disk) Install(ctx context.Context, m release.Manifest, r Release, progress func(int64)) error {
	own, _, err := d.Entries()
	switch {
	case err != nil:
		return err
	case own.State != Good:
		return errOnTrial
	case m.Number <= d.Release:
		return fault.Conflict.Errorf("release %d is not newer than the running one, %d", m.Number, d.Release)
	case len(m.RootHash) != len(d.RootHash) || m.RootHash == d.RootHash:
		return fault.Invalid.Errorf("release %d has no root of its own; its maker must build it again", m.Number)
	}
	type move struct {
		name, kind string
		from, to   Partition
	}
	moves := []move{{name: release.Root, kind: RootType}, {name: release.Verity, kind: VerityType}}
	for i := range moves {
		part := &moves[i]
		if part.from, part.to, err = d.pair(part.kind); err != nil {
			return err
		}
		if r.PartSize(part.name) > part.to.Size {
			return fault.Conflict.Errorf("the %s of release %d is larger than a slot of this box; back the box up, and write the new image to its disk", part.name, m.Number)
		}
	}
	disk, err := os.OpenFile(d.Device, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer disk.Close()
	if err := d.clear(own); err != nil {
		return err
	}
	for _, part := range moves {
		if err := write(ctx, r, part.name, disk, part.to.Start, used(disk, part.from), progress); err != nil {
			return err
		}
		if err := d.set(part.to, "uuid", uuidOf(m.RootHash, part.kind)); err != nil {
			return err
		}
	}
	return d.addEntry(ctx, m, r, own, progress)
}

// used returns as much of a partition as an EROFS file system takes, or else all of it.
func used(disk io.ReaderAt, p Partition) *io.SectionReader {
	const superblockAt, magic = 1024, 0xE0F5E1E2
	var head [40]byte
	if _, err := disk.ReadAt(head[:], p.Start+superblockAt); err == nil && binary.LittleEndian.Uint32(head[:]) == magic {
		p.Size = min(p.Size, int64(binary.LittleEndian.Uint32(head[36:]))<<head[12])
	}
	return io.NewSectionReader(disk, p.Start, p.Size)
}

// write verifies a part as the disk gives it back.
func write(ctx context.Context, r Release, name string, file *os.File, at int64, old *io.SectionReader, progress func(int64)) error {
	out := bufio.NewWriterSize(io.NewOffsetWriter(file, at), 1<<20)
	if err := r.Copy(ctx, name, out, old, progress); err != nil {
		return err
	}
	if err := errors.Join(out.Flush(), file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)); err != nil {
		return err
	}
	return r.Verify(name, io.NewSectionReader(file, at, r.PartSize(name)))
}

func (d Disk) addEntry(ctx context.Context, m release.Manifest, r Release, own Entry, progress func(int64)) error {
	old, err := os.Open(own.path)
	if err != nil {
		return err
	}
	defer old.Close()
	file, err := os.Create(filepath.Join(d.entryDir(), "next.part"))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := write(ctx, r, release.Entry, file, 0, io.NewSectionReader(old, 0, 1<<32), progress); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return d.rename(Entry{Release: m.Number, path: file.Name()}, "+1")
}
