package core

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"compress/gzip"
	"context"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"hutch/core/api"
	"hutch/internal/fault"
	"hutch/internal/show"
	"hutch/tasks/keep"
	"hutch/tasks/layer"
	"hutch/tasks/pool"
)

// withExport calls use with every entry of a workspace as it is now, as additions.
func (s *Workspaces) withExport(ctx context.Context, who Caller, name string, use func(*layer.Sources, []layer.Change) error) error {
	w, err := s.find(who, name)
	if err != nil {
		return err
	}
	unlock, err := s.files.folders.Lock(ctx, ownedPrefix+w.Volume)
	if err != nil {
		return err
	}
	unlock = sync.OnceFunc(unlock)
	defer unlock()
	v, err := s.files.owned.Open(w.Volume)
	if err != nil {
		return err
	}
	defer v.Close()
	return v.WithSnapshot(func(still *pool.Volume) error {
		unlock()
		sources, all, err := layer.Everything(still.Dir)
		if err != nil {
			return err
		}
		return use(sources, all)
	})
}

// Export copies a workspace into an empty folder of the caller's, all or nothing.
func (s *Workspaces) Export(ctx context.Context, who Caller, name string, req api.Export, progress Progress) (api.Workspace, error) {
	if who.Remote() {
		return api.Workspace{}, errHostPath
	}
	to, err := s.files.policy.Workspace(who.Person, string(req.Folder))
	if err != nil {
		return api.Workspace{}, err
	}
	defer to.Close()
	unlock, err := s.files.folders.Lock(ctx, to.Path)
	if err != nil {
		return api.Workspace{}, err
	}
	defer unlock()
	if names, err := to.ListAsPerson("."); err != nil || len(names) > 0 {
		return api.Workspace{}, cmp.Or(err, fault.Conflict.Errorf("%s is not empty; name a new folder", show.Name(to.Path)))
	}
	err = s.withExport(ctx, who, name, func(sources *layer.Sources, all []layer.Change) error {
		var total int64
		for _, c := range all {
			total += c.New.Size
		}
		written, done := new(atomic.Int64), make(chan error)
		go func() {
			done <- s.review.keeper.Apply(keep.Request{
				Folder: to, Sources: *sources, Changes: all, Written: written, Commit: func(string, keep.Result) error { return nil },
			})
		}()
		for tick := time.Tick(progressEvery); ; progress(written.Load(), total) {
			select {
			case err := <-done:
				return err
			case <-tick:
			}
		}
	})
	if err != nil {
		return api.Workspace{}, err
	}
	return s.get(who, name)
}

// Archive writes a workspace as a tar, tar.gz or zip file.
func (s *Workspaces) Archive(ctx context.Context, who Caller, name, format string, w io.Writer) error {
	return s.withExport(ctx, who, name, func(sources *layer.Sources, all []layer.Change) error {
		add, finish := archiver(format, w)
		for _, c := range all {
			if err := archiveEntry(add, sources, c); err != nil {
				return err
			}
		}
		return finish()
	})
}

// adder starts an archive's next entry.
type adder func(*tar.Header) (io.Writer, error)

func archiver(format string, w io.Writer) (add adder, finish func() error) {
	if format == "zip" {
		z := zip.NewWriter(w)
		return func(h *tar.Header) (io.Writer, error) {
			header := &zip.FileHeader{Name: h.Name, Modified: h.ModTime, Method: zip.Deflate}
			header.SetMode(h.FileInfo().Mode())
			entry, err := z.CreateHeader(header)
			if err == nil && h.Linkname != "" {
				_, err = io.WriteString(entry, h.Linkname)
			}
			return entry, err
		}, z.Close
	}
	closeOuter := func() error { return nil }
	if format == "tar.gz" {
		packed := gzip.NewWriter(w)
		w, closeOuter = packed, packed.Close
	}
	t := tar.NewWriter(w)
	return func(h *tar.Header) (io.Writer, error) { return t, t.WriteHeader(h) }, func() error { return cmp.Or(t.Close(), closeOuter()) }
}

func archiveEntry(add adder, sources *layer.Sources, c layer.Change) error {
	h := &tar.Header{Name: c.Path, Mode: int64(c.New.Mode), Size: c.New.Size, Linkname: c.New.Target, ModTime: time.Now()}
	content := io.MultiReader() // none
	switch c.New.Kind {
	case layer.Dir:
		h.Typeflag, h.Name = tar.TypeDir, c.Path+"/"
	case layer.Link:
		h.Typeflag, h.Mode = tar.TypeSymlink, int64(fs.ModePerm)
	default:
		f, st, err := sources.Open(c.New)
		if err != nil {
			return err
		}
		defer f.Close()
		h.Typeflag, h.ModTime, content = tar.TypeReg, time.Unix(st.Mtim.Sec, 0), f
	}
	entry, err := add(h)
	if err == nil {
		_, err = io.Copy(entry, content)
	}
	return err
}
