package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestEveryRowOfTheThreatModelHasItsTests(t *testing.T) {
	m, err := readModel(os.DirFS("../.."))
	if err != nil || len(m.scenarios) == 0 || len(m.limits) == 0 {
		t.Fatalf("%d rows, %d limits, and the error %v", len(m.scenarios), len(m.limits), err)
	}
}

func repoWith(rows string) fstest.MapFS {
	return fstest.MapFS{
		modelFile:                 {Data: []byte("| A task cannot | Because of | Test |\n|---|---|---|\n" + rows + "- **The [kernel](k.md) is shared.** So it is.\n")},
		"e2e/a_test.go":           {Data: []byte("func TestA(t *testing.T)")},
		"proxy/rules/a_test.go":   {Data: []byte("func TestA(t *testing.T)")},
		"e2e/appliance/b_test.go": {Data: []byte("func TestB(t *testing.T)")},
	}
}

func TestARowIsStoppedOnlyIfAllOfItsTestsPass(t *testing.T) {
	m, err := readModel(repoWith("| Read | x | `TestA` |\n| Reach | x | `TestA`, `rules.TestA` |\n| Boot | x | `TestA`; `e2e/appliance`: `TestB` |\n"))
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	const want = `
A task cannot:
  stopped  Read
  FAILED   Reach
  not run  Boot

Where protection ends:
  a limit  The kernel is shared

1 stopped, 1 failed, 1 not run, and 1 limits
`
	if ok := m.report(&got, map[test]bool{{"e2e", "TestA"}: true, {"proxy/rules", "TestA"}: false}); ok || got.String() != want {
		t.Errorf("got %v and%s", ok, got.String())
	}
}

func TestARowWithoutItsTestIsRefused(t *testing.T) {
	for _, cell := range []string{"`TestB`", "`proxy.TestA`", "By hand"} {
		if _, err := readModel(repoWith("| Read | x | " + cell + " |\n")); err == nil {
			t.Errorf("%s was taken", cell)
		}
	}
}
