package backup

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"runtime/debug"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"hutch/core/api"
	"hutch/core/seal"
	"hutch/internal/fault"
	"hutch/tasks/parcel"
	"hutch/tasks/pool"
	"hutch/tasks/tree"
	"hutch/vault"
)

// Into is where an archive is unpacked. All of it is empty, and nothing uses it.
type Into struct {
	Files   tree.Dir
	Takes   parcel.Filter         // the files that a home may have
	Shelves map[string]pool.Shelf // by the names that they stand for
}

var volumeID = regexp.MustCompile(`^[a-z0-9@]{1,40}$`)

// Read unpacks an archive, and returns the vault's contents. Nothing of it is to be trusted unless it succeeds.
func Read(from io.Reader, identities []age.Identity, into Into) (b api.Backup, contents vault.Contents, err error) {
	plain, err := age.Decrypt(from, identities...)
	if debug.FreeOSMemory(); err != nil {
		return b, contents, unopened(err)
	}
	unpacked, err := zstd.NewReader(plain, zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return b, contents, err
	}
	defer unpacked.Close()
	r := parcel.NewReader(unpacked)
	var h header
	switch err := r.Decode(&h); {
	case err == nil && h.Magic != magic, errors.Is(err, zstd.ErrMagicMismatch):
		return b, contents, unopened(nil)
	case err != nil:
		return b, contents, damaged(err)
	case h.Format != format:
		return b, contents, fault.Invalid.Errorf("the backup has format %d, and this Hutch reads %d; upgrade Hutch", h.Format, format)
	}
	return h.Backup, contents, damaged(readParts(r, h, &contents, into))
}

func damaged(err error) error {
	switch {
	case err == nil || fault.KindOf(err) != fault.Internal:
		return err
	case errors.Is(err, unix.ENOSPC):
		return fault.Busy.Errorf("the disk has no room for the backup, so nothing was changed; make room, or use a larger one")
	}
	return fault.Invalid.Errorf("the backup is damaged or cut off (%w), so nothing was changed; use another copy", err)
}

func readParts(r *parcel.Reader, h header, contents *vault.Contents, into Into) error {
	log, err := into.Files.Create(seal.LogFile, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(r.Content(log, h.LogBytes), log.Close()); err != nil {
		return err
	}
	if err := r.Decode(contents); err != nil {
		return err
	}
	if err := r.Folder(into.Files, into.Takes); err != nil {
		return err
	}
	for {
		var v volume
		if err := r.Decode(&v); err != nil || v.ID == "" {
			return cmp.Or(err, r.End())
		}
		shelf, known := into.Shelves[v.Shelf]
		if !known || !volumeID.MatchString(v.ID) || !volumeID.MatchString(cmp.Or(v.Like, v.ID)) {
			return parcel.ErrDamaged
		}
		if err := readVolume(r, shelf, v); err != nil {
			return err
		}
	}
}

func readVolume(r *parcel.Reader, shelf pool.Shelf, v volume) error {
	made, err := shelf.Like(v.Like, v.ID)
	if err != nil {
		return err
	}
	defer made.Close()
	r.Room = shelf.MakeRoom
	r.Expect(v.Bytes)
	if err := r.Folder(made.Dir, nil); err != nil || !v.Sealed {
		return err
	}
	return made.Seal()
}
