// Package feed is a box's side of a site: it finds the release there, by TUF's rules, and copies its parts.
package feed

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"
	"github.com/theupdateframework/go-tuf/v2/metadata/config"
	"github.com/theupdateframework/go-tuf/v2/metadata/updater"
	"golang.org/x/sys/unix"

	"hutch/image/release"
	"hutch/internal/fault"
)

// Trust is what a box holds a site to.
type Trust struct {
	Root []byte // from its image
	Dir  string // for the newest that it has seen of each role, which no site may go back on
}

// Offer is a release whose signatures hold.
type Offer struct {
	release.Manifest
	source  Source
	targets map[string]*metadata.TargetFiles
	tuf     *updater.Updater
	fetcher *fetcher
}

// Size returns that of all its parts.
func (o *Offer) Size() (n int64) {
	for _, name := range release.Parts {
		n += o.PartSize(name)
	}
	return n
}

// PartSize returns that of one.
func (o *Offer) PartSize(name string) int64 { return o.targets[name].Length }

// base stands for a source in the URLs that TUF's client makes.
const base = "site://site/"

type fetcher struct {
	ctx    context.Context
	source Source
	bytes  int64
}

func (f *fetcher) DownloadFile(url string, limit int64, _ time.Duration) ([]byte, error) {
	body, _, err := f.source.Open(f.ctx, strings.TrimPrefix(url, base), 0, limit+1)
	if errors.Is(err, os.ErrNotExist) {
		return nil, &metadata.ErrDownloadHTTP{StatusCode: http.StatusNotFound, URL: strings.TrimPrefix(url, base)}
	}
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, limit)) // one that is longer then fails its check
	f.bytes += int64(len(data))
	return data, err
}

// newestRoot returns the image's root, or a later one that the box has been led to since.
func (t Trust) newestRoot() ([]byte, error) {
	own, err := metadata.Root().FromBytes(t.Root)
	if err != nil {
		return nil, err
	}
	data, _ := os.ReadFile(filepath.Join(t.Dir, "root.json")) // without it, the site leads there again
	if seen, err := metadata.Root().FromBytes(data); err == nil && seen.Signed.Version > own.Signed.Version {
		return data, nil
	}
	return t.Root, nil
}

// Find returns the release of a site.
func (t Trust) Find(ctx context.Context, source Source) (*Offer, error) {
	root, err := t.newestRoot()
	if err != nil {
		return nil, err
	}
	c, err := config.New(base, root)
	if err != nil {
		return nil, err
	}
	o := &Offer{source: source, fetcher: &fetcher{ctx: ctx, source: source}}
	c.Fetcher, c.LocalMetadataDir, c.LocalTargetsDir = o.fetcher, t.Dir, t.Dir
	if o.tuf, err = updater.New(c); err != nil {
		return nil, err
	}
	defer syncFolder(t.Dir) // which TUF's client does not
	if err := o.tuf.Refresh(); err != nil {
		return nil, explain(err)
	}
	o.targets = o.tuf.GetTopLevelTargets()
	data, err := o.download(release.ManifestName)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(data, &o.Manifest) != nil || o.Format != release.Format {
		return nil, fault.Conflict.Errorf("that release is in a form that this one cannot install; ask its maker for one in between")
	}
	for _, name := range release.Parts {
		if o.targets[name] == nil {
			return nil, fault.Invalid.Errorf("that release has no %s; its maker must publish it again", name)
		}
	}
	return o, nil
}

func syncFolder(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = unix.Syncfs(int(dir.Fd())) // what is lost is fetched and verified again
		dir.Close()
	}
}

func (o *Offer) download(name string) ([]byte, error) {
	if o.targets[name] == nil {
		return nil, fault.Invalid.Errorf("that release has no %s; its maker must publish it again", name)
	}
	_, data, err := o.tuf.DownloadTarget(o.targets[name], os.DevNull, "")
	if err != nil {
		return nil, explain(err)
	}
	return data, nil
}

func explain(err error) error {
	now := time.Now().UTC().Format("2006-01-02 15:04 MST")
	missing, isHTTP := errors.AsType[*metadata.ErrDownloadHTTP](err)
	switch cert, _ := errors.AsType[x509.CertificateInvalidError](err); {
	case errors.Is(err, &metadata.ErrExpiredMetadata{}), cert.Reason == x509.Expired:
		return fault.Conflict.Errorf("that site is out of date by the box's clock, which says %s (%w); if the clock is right, its maker must renew it", now, err)
	case errors.Is(err, &metadata.ErrUnsignedMetadata{}):
		return fault.Denied.Errorf("that release is not signed by the keys that this box trusts (%w); use the site of whoever built its image", err)
	case errors.Is(err, &metadata.ErrBadVersionNumber{}):
		return fault.Denied.Errorf("that site is older than one that this box has seen (%w); use an up-to-date copy", err)
	case errors.Is(err, &metadata.ErrLengthOrHashMismatch{}):
		return fault.Denied.Errorf("that release is not as it was signed (%w); fetch or publish it again", err)
	case isHTTP:
		return fault.NotFound.Errorf("there is no %s there; name a folder that hutch-release has published to", missing.URL)
	}
	return fault.Conflict.Errorf("the site cannot be read: %w", err)
}
