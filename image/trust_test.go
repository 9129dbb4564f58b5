package image

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func (w *world) refused(want string) {
	w.t.Helper()
	_, err := w.update()
	refuses(w.t, err, want)
	w.hasEntries("hutch_1.efi")
	w.holds(1)
}

func TestEveryFileOfASiteIsVerified(t *testing.T) {
	w := newWorld(t, time.Now())
	w.publish(2)
	for _, pattern := range []string{
		"timestamp.json", "1.snapshot.json", "1.targets.json", "targets/*.release.json", "targets/*.root.img.blocks", "targets/*.root.img", "targets/*.verity.img", "targets/*.entry.efi",
	} {
		paths, _ := filepath.Glob(filepath.Join(w.site.Dir, pattern))
		good, err := os.ReadFile(paths[0])
		must(t, err)
		bad := bytes.Replace(good, []byte(`"expires": "2`), []byte(`"expires": "3`), 1)
		if bytes.Equal(bad, good) {
			bad[1]++
			bad[len(bad)-1]++
		}
		must(t, os.WriteFile(paths[0], bad, 0o600))
		w.trust.Dir = t.TempDir()
		w.refused("signed")
		must(t, os.WriteFile(paths[0], good, 0o600))
	}
	_, err := w.update()
	must(t, err)
}

func TestAStrangersReleaseIsRefused(t *testing.T) {
	w := newWorld(t, time.Now())
	other := newSite(t, time.Now())
	must(t, publishTo(t, other, 2))
	w.source = web(other)
	w.refused("not signed by the keys that this box trusts")
	must(t, other.Keys.Rotate(nil))
	must(t, other.Renew(true))
	w.refused("not signed by the keys that this box trusts")
}

func TestThereIsNoDowngrade(t *testing.T) {
	w := newWorld(t, time.Now())
	w.publish(1)
	w.refused("not newer")
	before := w.site
	before.Dir = t.TempDir()
	w.publish(2)
	must(t, os.CopyFS(before.Dir, os.DirFS(w.site.Dir)))
	w.publish(3)
	refuses(t, publishTo(t, w.site, 2), "build with a higher RELEASE")
	_, err := w.trust.Find(t.Context(), w.source)
	must(t, err)
	w.source = web(before)
	w.refused("older than one that this box has seen")
}

func TestSigningTakesAThresholdOfKeys(t *testing.T) {
	w := newWorld(t, time.Now())
	keys, _ := filepath.Glob(filepath.Join(w.site.Keys.Dir, "targets-*.key"))
	must(t, os.Remove(keys[0]))
	w.publish(2)
	must(t, os.Remove(keys[1]))
	refuses(t, publishTo(t, w.site, 3), "takes 2 of the keys named targets-")
	must(t, w.site.Renew(false))
	_, err := w.update()
	must(t, err)
	w.holds(2)
}

func TestABoxCatchesUpAfterYearsAndRotations(t *testing.T) {
	w := newWorld(t, time.Now().AddDate(-3, 0, 0))
	w.publish(2)
	w.refused("by the box's clock, which says " + time.Now().UTC().Format("2006"))
	stolen := w.site
	stolen.Dir, stolen.Keys.Dir, stolen.Keys.Now = t.TempDir(), t.TempDir(), time.Now()
	for year := range 3 {
		w.site.Keys.Now = time.Now().AddDate(year-2, 0, 0)
		must(t, os.RemoveAll(stolen.Keys.Dir))
		must(t, os.CopyFS(stolen.Keys.Dir, os.DirFS(w.site.Keys.Dir)))
		must(t, w.site.Keys.Rotate([]string{"root", "targets", "snapshot", "timestamp"}))
	}
	refuses(t, w.site.Renew(false), "pass --all")
	must(t, w.site.Renew(true))
	_, err := w.trust.Find(t.Context(), w.source)
	must(t, err)

	must(t, publishTo(t, stolen, 9))
	w.source = web(stolen)
	w.refused("not signed by the keys that this box trusts")
	w.source = web(w.site)
	_, err = w.update()
	must(t, err)
	w.holds(2)
}

func TestOnlyASitesOwnKeysSignItAgain(t *testing.T) {
	w := newWorld(t, time.Now())
	w.publish(2)
	other := newSite(t, time.Now())
	other.Dir = w.site.Dir
	refuses(t, other.Renew(true), "name its own with --keys")
	refuses(t, publishTo(t, other, 3), "name its own with --keys")
	_, err := w.site.Publish(t.TempDir())
	refuses(t, err, "make image")
	_, err = w.update()
	must(t, err)

	path := filepath.Join(w.site.Dir, "1.targets.json")
	signed, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, bytes.Replace(signed, []byte("packages.txt"), []byte("planted"), 1), 0o600))
	refuses(t, w.site.Renew(true), "restore it")
}
