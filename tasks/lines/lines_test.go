package lines

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func apply(a, b []string, hunks []Hunk) (result []string) {
	at := 0
	for _, h := range hunks {
		result, at = slices.Concat(result, a[at:h.A], b[h.B:h.EndB]), h.EndA
	}
	return append(result, a[at:]...)
}

func FuzzDiffAndMerge(f *testing.F) {
	f.Add("a\nb\nb\nc", "a\nb\nb\nb\nc\n", "x\na\nb\nb\nc")
	f.Add("", "a\n", "a\n")
	f.Add("\n\n\n}\n\n}\n", "}\n\n}\n\n\n}\n", "\n}\n")
	f.Fuzz(func(t *testing.T, base, mine, theirs string) {
		o, a, b := Split([]byte(base)), Split([]byte(mine)), Split([]byte(theirs))
		hunks := Diff(o, a)
		if got := apply(o, a, hunks); !slices.Equal(got, a) {
			t.Fatalf("%v turns %q into %q, not %q", hunks, o, got, a)
		}
		for i := 1; i < len(hunks); i++ {
			if hunks[i].A <= hunks[i-1].EndA {
				t.Fatalf("the hunks %v touch", hunks)
			}
		}
		for _, c := range [][3][]string{{a, o, a}, {o, a, a}, {a, a, a}} {
			if got, conflicts := Merge(o, c[0], c[1], nil); !slices.Equal(got, c[2]) || conflicts > 0 {
				t.Fatalf("over %q, %q and %q merge to %q", o, c[0], c[1], got)
			}
		}
		first := func(mine, _ []string) []string { return mine }
		second := func(_, theirs []string) []string { return theirs }
		one, n := Merge(o, a, b, first)
		if other, m := Merge(o, b, a, second); n != m || !slices.Equal(one, other) {
			t.Fatalf("the order of the sides matters: %q and %q", one, other)
		}
	})
}

// Every line is unique, so that there is one right diff to agree on.
func TestMergeAgreesWithGit(t *testing.T) {
	random, serial, dir := rand.New(rand.NewPCG(1, 2)), 0, t.TempDir()
	edit := func(text []string, edits int) []string {
		text = slices.Clone(text)
		for range edits {
			at := random.IntN(len(text) + 1)
			text = slices.Delete(text, at, min(len(text), at+random.IntN(3)))
			for range random.IntN(3) {
				serial++
				text = slices.Insert(text, at, fmt.Sprintln("line", serial))
			}
		}
		return text
	}
	outcomes := map[bool]int{}
	for range 300 {
		var base []string
		for i := range random.IntN(30) {
			base = append(base, fmt.Sprintln("base", i))
		}
		shared := edit(base, random.IntN(2))
		mine, theirs := edit(shared, random.IntN(3)), edit(shared, random.IntN(3))
		for name, text := range map[string][]string{"base": base, "mine": mine, "theirs": theirs} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.Join(text, "")), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		git := exec.Command("git", "merge-file", "-p", "mine", "base", "theirs")
		git.Dir = dir
		want, gitErr := git.Output()
		got, conflicts := Merge(base, mine, theirs, Markers("theirs"))
		if (conflicts == 0) != (gitErr == nil) || conflicts == 0 && strings.Join(got, "") != string(want) {
			t.Fatalf("over %q, %q and %q merge to\n%s\nand git says (%v)\n%s", base, mine, theirs, strings.Join(got, ""), gitErr, want)
		}
		outcomes[conflicts == 0]++
	}
	if outcomes[true] < 30 || outcomes[false] < 30 {
		t.Errorf("too few of one outcome: %v", outcomes)
	}
}

func TestMarkersKeepTheLineEnding(t *testing.T) {
	got, _ := Merge([]string{"a\r\n"}, []string{"b\r\n"}, []string{"c"}, Markers("task"))
	if want := "<<<<<<< mine\r\nb\r\n=======\r\nc\r\n>>>>>>> task\r\n"; strings.Join(got, "") != want {
		t.Errorf("got %q", got)
	}
}
