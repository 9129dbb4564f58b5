package show

import (
	"os/exec"
	"strings"
	"testing"
)

var nasty = []string{"", "plain", "two words", "it's", `a\b`, "$(id)", "\x1b[2J", "\r", "\xff", "\u202egnp.exe", "a\u200bb", "\u009b", "new\nline", `"`, "é"}

func FuzzNothingUnprintableGetsThrough(f *testing.F) {
	for _, s := range nasty {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for _, shown := range []string{Name(s), Word(s), strings.NewReplacer("\n", "", "\t", "").Replace(Text(s))} {
			if !printable(shown) {
				t.Errorf("%q is shown as %q", s, shown)
			}
		}
	})
}

func TestShellReadsCommandBack(t *testing.T) {
	bash := exec.Command("bash", "-c", `printf '%s\0' `+Command(nasty))
	bash.Env = []string{"LC_ALL=C.UTF-8"}
	if out, err := bash.Output(); string(out) != strings.Join(nasty, "\x00")+"\x00" {
		t.Errorf("%s gave %q (%v)", Command(nasty), out, err)
	}
}
