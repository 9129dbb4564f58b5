package image

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hutch/image/feed"
	"hutch/image/publish"
	"hutch/image/release"
	"hutch/image/slots"
)

const (
	mib      = 1 << 20
	slotSize = 2 * mib
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refuses(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // which does not fail
	return data
}

// partsOf returns a release's. Each root has the blocks of the one before, one place further on.
func partsOf(number int64) map[string][]byte {
	root := noise(0, mib)
	for n := range number {
		root = append(noise(byte(n+1), release.BlockSize), root...)
	}
	return map[string][]byte{release.Root: root, release.Verity: noise(byte(100+number), 9000), release.Entry: append(noise(99, 50000), byte(number))}
}

func rootHash(number int64) string {
	return fmt.Sprintf("%x", sha256.Sum256(partsOf(number)[release.Root]))
}

// world is a maker with a site, and a box whose disk is a file.
type world struct {
	t     *testing.T
	site  publish.Site
	trust feed.Trust
	disk  slots.Disk
	// source is the site by HTTP, unless a test replaces it.
	source feed.Source
}

func newSite(t *testing.T, now time.Time) publish.Site {
	site := publish.Site{Dir: t.TempDir(), Keys: publish.Keys{Dir: t.TempDir(), Now: now}}
	must(t, site.Keys.Make())
	return site
}

func web(site publish.Site) feed.Source {
	return feed.Web{URL: "file:///", Transport: http.NewFileTransport(http.Dir(site.Dir))}
}

// newWorld returns one whose box runs release 1, built at some time.
func newWorld(t *testing.T, built time.Time) *world {
	t.Parallel()
	w := &world{t: t, site: newSite(t, built)}
	root, err := os.ReadFile(filepath.Join(w.site.Keys.Dir, "1.root.json"))
	must(t, err)
	w.trust, w.source = feed.Trust{Root: root, Dir: t.TempDir()}, web(w.site)
	w.disk = slots.Disk{Device: filepath.Join(t.TempDir(), "disk"), ESP: t.TempDir(), Release: 1, RootHash: rootHash(1)}

	content, parts := make([]byte, 12*mib), partsOf(1)
	copy(content[mib:], parts[release.Verity])
	copy(content[mib+slotSize:], parts[release.Root])
	must(t, os.WriteFile(w.disk.Device, content, 0o600))
	id := func(h string) string { return strings.Join([]string{h[:8], h[8:12], h[12:16], h[16:20], h[20:]}, "-") }
	table := exec.Command("sfdisk", "--quiet", "--no-tell-kernel", w.disk.Device)
	table.Stdin = strings.NewReader(fmt.Sprintf("label: gpt\nsize=2M,type=%[1]s,uuid=%[3]s\nsize=2M,type=%[2]s,uuid=%[4]s\nsize=2M,type=%[1]s\nsize=2M,type=%[2]s\n",
		slots.VerityType, slots.RootType, id(w.disk.RootHash[32:]), id(w.disk.RootHash[:32])))
	must(t, table.Run())
	must(t, os.MkdirAll(w.entry(""), 0o755))
	must(t, os.WriteFile(w.entry("hutch_1.efi"), parts[release.Entry], 0o600))
	return w
}

func (w *world) entry(name string) string { return filepath.Join(w.disk.ESP, "EFI/Linux", name) }

func (w *world) hasEntries(want string) {
	w.t.Helper()
	paths, _ := filepath.Glob(w.entry("*.efi"))
	if got := strings.ReplaceAll(strings.Join(paths, " "), w.entry("")+"/", ""); got != want {
		w.t.Fatalf("the boot entries are %q, want %q", got, want)
	}
}

// boot does to an untried entry what the boot loader does, and runs its release.
func (w *world) boot(number int64) {
	must(w.t, os.Rename(w.entry(fmt.Sprintf("hutch_%d+1.efi", number)), w.entry(fmt.Sprintf("hutch_%d+0-1.efi", number))))
	w.disk.Release, w.disk.RootHash = number, rootHash(number)
}

func publishTo(t *testing.T, site publish.Site, number int64) error {
	build, files := t.TempDir(), partsOf(number)
	files[release.ManifestName], _ = json.Marshal(release.Manifest{Format: release.Format, Number: number, Version: "1", RootHash: rootHash(number)})
	files[release.PackagesName] = []byte("bash 5\n")
	for name, data := range files {
		must(t, os.WriteFile(filepath.Join(build, name), data, 0o600))
	}
	_, err := site.Publish(build)
	return err
}

func (w *world) publish(number int64) { must(w.t, publishTo(w.t, w.site, number)) }

func (w *world) update() (fetched int64, err error) {
	return w.updateWith(w.t.Context(), func(int64) {})
}

func (w *world) updateWith(ctx context.Context, progress func(int64)) (fetched int64, err error) {
	offer, err := w.trust.Find(ctx, w.source)
	if err != nil {
		return 0, err
	}
	err = w.disk.Install(ctx, offer.Manifest, offer, progress)
	return offer.Fetched(), err
}

// holds fails unless the disk has a release whole, where its boot would look for it.
func (w *world) holds(number int64) {
	w.t.Helper()
	content, err := os.ReadFile(w.disk.Device)
	must(w.t, err)
	hash, parts := rootHash(number), partsOf(number)
	for name, want := range map[string][2]string{release.Root: {slots.RootType, hash[:32]}, release.Verity: {slots.VerityType, hash[32:]}} {
		both, err := w.disk.Partitions(want[0])
		must(w.t, err)
		found := false
		for _, p := range both {
			found = found || strings.EqualFold(strings.ReplaceAll(p.UUID, "-", ""), want[1]) && bytes.HasPrefix(content[p.Start:], parts[name])
		}
		if !found {
			w.t.Fatalf("the disk lacks the %s of release %d", name, number)
		}
	}
}
