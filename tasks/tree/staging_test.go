package tree

import "testing"

func TestOnlyAKeepsNamesAreStaging(t *testing.T) {
	staged, displaced := StagingNames("a1-b2", 17)
	for path, want := range map[string]bool{
		staged: true, "src/" + displaced: true, staged + "/file": true,
		"notes.hutch-old.md": false, ".hutch-history.1.jsonl": false, "my" + staged: false,
	} {
		if IsStaging(path) != want {
			t.Errorf("%s: want %t", path, want)
		}
	}
}
