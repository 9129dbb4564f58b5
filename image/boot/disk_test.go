package boot

import (
	"os"
	"strings"
	"testing"

	"hutch/internal/limits"
)

func TestShortPassphraseIsAskedForAgain(t *testing.T) {
	for _, letter := range []string{"x", "é"} {
		screen, err := os.Create(t.TempDir() + "/screen")
		if err != nil {
			t.Fatal(err)
		}
		defer screen.Close()
		short, enough := strings.Repeat(letter, limits.DiskPassphrase-1), strings.Repeat(letter, limits.DiskPassphrase)
		typed := []string{"1", short, short, "1", enough, enough, "2"}
		s := &screens{files: []*os.File{screen}, lines: make(chan string, len(typed))}
		for _, line := range typed {
			s.lines <- line
		}
		if protection, passphrase := askOwner(s, "There is no TPM"); protection != ByPassphrase || passphrase != enough {
			t.Errorf("it chose %s, with %q", protection, passphrase)
		}
		if shown, err := os.ReadFile(screen.Name()); strings.Count(string(shown), "at least 12 characters") != 1 {
			t.Errorf("it showed %q: %v", shown, err)
		}
	}
}
