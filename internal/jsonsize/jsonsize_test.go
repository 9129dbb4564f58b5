package jsonsize

import "testing"

func TestValuesAreCountedWhereverTheyHide(t *testing.T) {
	for text, values := range map[string]int{
		`[1, [2], {"a": 3}]`:                7,
		`{"a": 1, "a": [1, 2, 3]}`:          8,
		"[\"\xff\", 1, 2, 3]":               5,
		`{"raw": [1, 2, 3], "b": [1]}`:      5,
		`{"b": "raw", "c": [1, 2, 3]}`:      8,
		`{"b": {"raw": [1, 2, 3]}}`:         8,
		`["raw", [1, 2, 3]]`:                6,
		`[1, 2, what follows is never read`: 3,
	} {
		if raw := map[int]string{1: "raw"}; Over([]byte(text), values, raw) || !Over([]byte(text), values-1, raw) {
			t.Errorf("%s is not counted as %d", text, values)
		}
	}
}
