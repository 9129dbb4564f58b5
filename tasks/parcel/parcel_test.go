package parcel

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"hutch/tasks/tree"
)

func newDir(t testing.TB) tree.Dir {
	f, err := os.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return tree.Dir{File: f}
}

// change does something to some path, which may well fail.
func change(r *rand.Rand, root tree.Dir) {
	somewhere := func() string {
		return filepath.Join(append([]string{root.Name()}, []string{"a", "b", "c\xff", "a", "b"}[r.IntN(3):][:1+r.IntN(3)]...)...)
	}
	at := somewhere()
	switch r.IntN(9) {
	case 0:
		_ = os.RemoveAll(at)
	case 1, 2:
		_ = os.MkdirAll(at, 0o750)
	case 3:
		_ = os.Symlink("missing/"+fmt.Sprint(r.Int()), at)
	case 4:
		_ = os.Link(somewhere(), at)
	case 5:
		_ = os.Rename(somewhere(), at)
	case 6:
		_ = os.Chmod(at, os.FileMode(0o700|r.IntN(0o100)))
	default:
		if f, err := os.OpenFile(at, os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, 0o644); err == nil {
			_, _ = f.WriteAt(fmt.Append(nil, r.Int()), []int64{0, 0, 5, pieceBytes - 3, 3 << 20}[r.IntN(5)])
			f.Close()
		}
	}
}

// describeAll has each entry as a task would see it.
func describeAll(t *testing.T, root tree.Dir) (text string) {
	items, err := List(root, time.Time{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, item := range items {
		content, _ := os.ReadFile(filepath.Join(root.Name(), item.Path))
		if item.stamp = (stamp{}); item.IsDir() {
			item.Mtime = 0
		}
		text += fmt.Sprintf("%+v %x\n", item, crc32.ChecksumIEEE(content))
	}
	return text
}

func TestChangesMakeOneFolderAsAnother(t *testing.T) {
	for seed := range uint64(20) {
		r, from, to := rand.New(rand.NewPCG(seed, 0)), newDir(t), newDir(t)
		var before Listing
		for round := range 8 {
			for range 6 {
				change(r, from)
			}
			now, err := List(from, time.Now(), nil)
			var sent bytes.Buffer
			if err = cmp.Or(err, NewWriter(&sent).Folder(from, now.Since(before))); sent.Len() > 1<<20*len(now) {
				t.Errorf("seed %d: holes were sent", seed)
			}
			if err = cmp.Or(err, NewReader(&sent).Folder(to, nil)); err != nil {
				t.Fatalf("seed %d, round %d: %v", seed, round, err)
			}
			if got, want := describeAll(t, to), describeAll(t, from); got != want {
				t.Fatalf("seed %d, round %d:\n%s\nshould be:\n%s", seed, round, got, want)
			}
			before = now
		}
	}
}

func packed(items ...Item) []byte {
	var b bytes.Buffer
	w := NewWriter(&b)
	for _, item := range append(items, Item{}) {
		if _ = w.Encode(item); item.HasContent() { // it is a buffer
			_ = w.Encode(piece{Data: []byte("x"), Last: true})
		}
	}
	return b.Bytes()
}

// Nothing that is sent reaches outside the folder, or is a device or setuid there.
func FuzzUnpack(f *testing.F) {
	file := func(path string) Item { return Item{Path: path, Mode: regular | 0o4777, Size: 1} }
	link := Item{Path: "link", Mode: unix.S_IFLNK, Target: "../outside"}
	for _, items := range [][]Item{
		{file("plain")}, {file("../outside/file")}, {link, file("link/file")}, {link, {Path: "link/kept"}}, {{Path: ".."}}, {{Path: "."}},
		{link, {Path: "hard", Mode: regular, SameAs: "link/kept"}}, {{Path: "hard", Mode: regular, SameAs: "../outside/kept"}},
		{{Path: "disk", Mode: unix.S_IFBLK | 0o666}}, {{Path: "link", Mode: unix.S_IFDIR}, link},
	} {
		f.Add(packed(items...))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		top := newDir(t)
		err := cmp.Or(top.Mkdir("inside", 0o755), top.Mkdir("outside", 0o755), os.WriteFile(top.Name()+"/outside/kept", nil, 0o644))
		inside, openErr := top.OpenDir("inside")
		if err = cmp.Or(err, openErr); err != nil {
			t.Fatal(err)
		}
		defer inside.Close()
		others := func() string {
			items, _ := List(top, time.Time{}, func(path string, _ bool) bool { return !strings.HasPrefix(path, "inside") })
			return fmt.Sprint(items)
		}
		before := others()
		_ = NewReader(bytes.NewReader(data)).Folder(inside, nil) // it may well be refused
		if after := others(); after != before {
			t.Errorf("outside, %s became %s", before, after)
		}
		made, _ := List(inside, time.Time{}, nil)
		for _, item := range made {
			if st, _ := inside.Lstat(item.Path); st.Rdev != 0 || st.Mode&unix.S_ISUID != 0 || st.Mode&typeBits == unix.S_IFBLK {
				t.Errorf("it made %+v", item)
			}
		}
	})
}
