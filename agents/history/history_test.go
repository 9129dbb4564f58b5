package history

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func open(t *testing.T, path string, add ...Entry) *History {
	t.Helper()
	h, err := Open(path)
	for i := 0; i < len(add) && err == nil; i++ {
		err = h.Add(add[i])
	}
	if err != nil {
		t.Fatal(err)
	}
	h.file.Close()
	return h
}

func TestHistoryThatIsCutAnywhereGoesOn(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	open(t, path, Entry{Role: User, Text: "a\nb"}, Entry{Role: Model, Calls: []Call{{ID: "1"}, {ID: "2"}}}, Entry{}, Entry{Role: Tool, CallID: "1"},
		Entry{Role: Tool, CallID: "2"}, Entry{Role: Summary, Text: "é"})
	whole, _ := os.ReadFile(path)
	for size := range len(whole) + 1 {
		if err := os.WriteFile(path, whole[:size], 0o600); err != nil {
			t.Fatal(err)
		}
		open(t, path, Entry{})
		h, lines := open(t, path), bytes.Count(whole[:size], []byte("\n"))
		if h.Count != lines+1 || len(h.Entries) != []int{0, 1, 2, 2, 3, 4, 1}[lines] || len(h.Unanswered()) != []int{0, 0, 2, 2, 1, 0, 0}[lines] {
			t.Fatalf("cut after %d lines, it is %+v", lines, h)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	if err := os.WriteFile(path, []byte("{}\noops\n{}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "line 2 ") {
		t.Error(err)
	}
}
