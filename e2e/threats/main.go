// Threats runs the tests of every row of the threat model, and prints which
// scenarios were stopped. The model is its only list, so the two cannot drift apart.
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"text/tabwriter"
)

func main() {
	log.SetFlags(0)
	without := flag.String("without", "", "a package's folder, whose tests are left out")
	flag.Parse()
	m, err := readModel(os.DirFS("."))
	if err != nil {
		log.Fatal(err)
	}
	names := map[string][]string{}
	for _, s := range m.scenarios {
		for _, t := range s.tests {
			names[t.dir] = append(names[t.dir], t.name)
		}
	}
	delete(names, *without)
	passed := map[test]bool{}
	for _, dir := range slices.Sorted(maps.Keys(names)) {
		log.Print("testing ", dir)
		run(dir, names[dir], passed)
	}
	if !m.report(os.Stdout, passed) {
		os.Exit(1)
	}
}

// run notes whether each test passes. One that is skipped, or does not end, has not.
func run(dir string, names []string, passed map[test]bool) {
	for _, name := range names {
		passed[test{dir, name}] = false
	}
	cmd := exec.Command("go", "test", "-buildvcs=false", "-json", "-count=1", "-tags", "image", "-timeout", "90m", "-run", "^("+strings.Join(names, "|")+")$", "./"+dir)
	cmd.Stderr = os.Stderr
	out, failed := cmd.Output()
	for events := json.NewDecoder(bytes.NewReader(out)); ; {
		var e struct{ Action, Test, Output string }
		if events.Decode(&e) != nil {
			return
		}
		if e.Action == "pass" {
			passed[test{dir, e.Test}] = true
		}
		if failed != nil {
			fmt.Fprint(os.Stderr, e.Output)
		}
	}
}

const (
	stopped = "stopped"
	failed  = "FAILED"
	notRun  = "not run"
	open    = "a limit"
)

func (s scenario) outcome(passed map[test]bool) string {
	outcome := stopped
	for _, t := range s.tests {
		if ok, ran := passed[t]; !ran {
			outcome = notRun
		} else if !ok {
			return failed
		}
	}
	return outcome
}

// report prints the table, and returns whether no row has failed.
func (m model) report(to io.Writer, passed map[test]bool) bool {
	table, counts, who := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0), map[string]int{}, ""
	for _, s := range m.scenarios {
		if s.who != who {
			who = s.who
			fmt.Fprintf(table, "\n%s:\n", who)
		}
		counts[s.outcome(passed)]++
		fmt.Fprintf(table, "  %s\t%s\n", s.outcome(passed), s.what)
	}
	fmt.Fprint(table, "\nWhere protection ends:\n")
	for _, limit := range m.limits {
		fmt.Fprintf(table, "  %s\t%s\n", open, limit)
	}
	fmt.Fprintf(table, "\n%d stopped, %d failed, %d not run, and %d limits\n", counts[stopped], counts[failed], counts[notRun], len(m.limits))
	return table.Flush() == nil && counts[failed] == 0
}
