package publish

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"hutch/image/release"
)

// Site is a folder for any web server to serve. Its timestamp is written last, so it is whole at every moment.
type Site struct {
	Dir  string
	Keys Keys
}

// state is what a site says now. A new one has version 0 of each.
type state struct {
	timestamp *metadata.Metadata[metadata.TimestampType]
	snapshot  *metadata.Metadata[metadata.SnapshotType]
	targets   *metadata.Metadata[metadata.TargetsType]
}

func versioned(version int64, role string) string { return fmt.Sprintf("%d.%s.json", version, role) }

const timestampName = metadata.TIMESTAMP + ".json"

func targetName(name string, t *metadata.TargetFiles) string {
	return release.TargetPath(t.Hashes["sha256"], name)
}

func (s Site) read() (now state, err error) {
	now = state{metadata.Timestamp(), metadata.Snapshot(), metadata.Targets()}
	if _, err = now.timestamp.FromFile(filepath.Join(s.Dir, timestampName)); errors.Is(err, os.ErrNotExist) {
		now.timestamp.Signed.Version, now.snapshot.Signed.Version, now.targets.Signed.Version = 0, 0, 0
		return now, nil
	}
	if err == nil {
		_, err = now.snapshot.FromFile(filepath.Join(s.Dir, versioned(now.timestamp.Signed.Meta["snapshot.json"].Version, metadata.SNAPSHOT)))
	}
	if err == nil {
		_, err = now.targets.FromFile(filepath.Join(s.Dir, versioned(now.snapshot.Signed.Meta["targets.json"].Version, metadata.TARGETS)))
	}
	if err != nil {
		return now, err
	}
	return now, s.checkOwn(now)
}

// checkOwn fails unless these keys, or those that they replaced, have signed the site. A web server may have changed it.
func (s Site) checkOwn(now state) error {
	for version := int64(1); ; version++ {
		root, err := metadata.Root().FromFile(filepath.Join(s.Keys.Dir, rootName(version)))
		if err != nil {
			return fmt.Errorf("%s is not as the keys in %s signed it; name its own with --keys, or restore it", s.Dir, s.Keys.Dir)
		}
		if root.VerifyDelegate(metadata.TARGETS, now.targets) == nil {
			return nil
		}
	}
}

func readManifest(path string) (m release.Manifest, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	if err != nil || m.Format != release.Format || m.Number < 1 {
		return m, errors.Join(err, fmt.Errorf("%s does not describe a release; name a folder that make image has made", path))
	}
	return m, nil
}

// Publish makes the build in a folder the site's release. Its number must be higher than the last one's.
func (s Site) Publish(build string) (release.Manifest, error) {
	now, err := s.read()
	m, buildErr := readManifest(filepath.Join(build, release.ManifestName))
	if err = errors.Join(err, buildErr); err != nil {
		return m, err
	}
	if last := now.targets.Signed.Targets[release.ManifestName]; last != nil {
		if was, err := readManifest(filepath.Join(s.Dir, targetName(release.ManifestName, last))); err != nil || was.Number >= m.Number {
			return m, errors.Join(err, fmt.Errorf("%s has release %d, and boxes refuse one that is not newer; build with a higher RELEASE", s.Dir, was.Number))
		}
	}
	if err := os.MkdirAll(filepath.Join(s.Dir, "targets"), 0o755); err != nil {
		return m, err
	}
	clear(now.targets.Signed.Targets)
	add := func(name string, data []byte) error {
		t, err := metadata.TargetFile().FromBytes(name, data, "sha256")
		if now.targets.Signed.Targets[name] = t; err != nil {
			return err
		}
		return writePublic(filepath.Join(s.Dir, targetName(name, t)), data)
	}
	for _, name := range append([]string{release.ManifestName, release.PackagesName}, release.Parts...) {
		data, err := os.ReadFile(filepath.Join(build, name))
		if err == nil {
			err = add(name, data)
		}
		if err == nil && name != release.ManifestName && name != release.PackagesName {
			var index []byte
			for sum := range release.Sums(bytes.NewReader(data)) { //nolint:errcheck // memory does not fail
				index = append(index, sum[:]...)
			}
			err = add(name+release.IndexSuffix, index)
		}
		if err != nil {
			return m, err
		}
	}
	return m, s.sign(now, true)
}

// Renew signs the site's release again, so that it does not expire. Unless all is asked
// for, as it must be after a rotation or within a year, that takes only the timestamp's key.
func (s Site) Renew(all bool) error {
	now, err := s.read()
	if err == nil && now.targets.Signed.Version == 0 {
		err = fmt.Errorf("%s has no release; publish one first", s.Dir)
	}
	if err != nil {
		return err
	}
	return s.sign(now, all)
}

func (s Site) sign(now state, all bool) error {
	root, err := s.Keys.Root()
	if err != nil {
		return err
	}
	if root.Signed.Expires.Before(s.Keys.expiry(metadata.TIMESTAMP)) {
		return fmt.Errorf("the root expires on %s; extend it first, with: hutch-release rotate", root.Signed.Expires.Format("2006-01-02"))
	}
	if all {
		now.targets.ClearSignatures()
		now.snapshot.ClearSignatures()
		now.targets.Signed.Version, now.targets.Signed.Expires = now.targets.Signed.Version+1, s.Keys.expiry(metadata.TARGETS)
		now.snapshot.Signed.Version, now.snapshot.Signed.Expires = now.snapshot.Signed.Version+1, s.Keys.expiry(metadata.SNAPSHOT)
		now.snapshot.Signed.Meta["targets.json"] = metadata.MetaFile(now.targets.Signed.Version)
		err = errors.Join(sign(s.Keys, root, metadata.TARGETS, now.targets), sign(s.Keys, root, metadata.SNAPSHOT, now.snapshot))
	} else if root.VerifyDelegate(metadata.TARGETS, now.targets) != nil || root.VerifyDelegate(metadata.SNAPSHOT, now.snapshot) != nil ||
		now.targets.Signed.Expires.Before(s.Keys.expiry(metadata.TIMESTAMP)) {
		err = errors.New("the release's own signatures are about to expire, or are by keys that were replaced; pass --all")
	}
	now.timestamp.ClearSignatures()
	now.timestamp.Signed.Version, now.timestamp.Signed.Expires = now.timestamp.Signed.Version+1, s.Keys.expiry(metadata.TIMESTAMP)
	now.timestamp.Signed.Meta["snapshot.json"] = metadata.MetaFile(now.snapshot.Signed.Version)
	if err = errors.Join(err, sign(s.Keys, root, metadata.TIMESTAMP, now.timestamp)); err != nil {
		return err
	}
	err = errors.Join(write(filepath.Join(s.Dir, versioned(now.targets.Signed.Version, metadata.TARGETS)), now.targets),
		write(filepath.Join(s.Dir, versioned(now.snapshot.Signed.Version, metadata.SNAPSHOT)), now.snapshot))
	for version := int64(1); version <= root.Signed.Version && err == nil; version++ { // a box that was off for years needs each
		var data []byte
		if data, err = os.ReadFile(filepath.Join(s.Keys.Dir, rootName(version))); err == nil {
			err = writePublic(filepath.Join(s.Dir, rootName(version)), data)
		}
	}
	if err != nil {
		return err
	}
	return write(filepath.Join(s.Dir, timestampName), now.timestamp)
}

// Bundle writes all that a box needs of the site as one zip file, which expires as the site's timestamp does.
func (s Site) Bundle(w io.Writer) error {
	now, err := s.read()
	if err != nil {
		return err
	}
	roots, _ := filepath.Glob(filepath.Join(s.Dir, "*.root.json")) // a site without any fails below
	names := []string{timestampName, versioned(now.snapshot.Signed.Version, metadata.SNAPSHOT), versioned(now.targets.Signed.Version, metadata.TARGETS)}
	for _, path := range roots {
		names = append(names, filepath.Base(path))
	}
	for name, t := range now.targets.Signed.Targets {
		names = append(names, targetName(name, t))
	}
	z := zip.NewWriter(w)
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(s.Dir, name))
		if err != nil {
			return err
		}
		entry, err := z.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err == nil {
			_, err = entry.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return z.Close()
}
