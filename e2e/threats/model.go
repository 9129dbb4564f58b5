package main

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

const modelFile = "docs/threat-model.md"

// test is a function of a package, which is known by its folder.
type test struct{ dir, name string }

// scenario is a row of one of the model's tables.
type scenario struct {
	who, what string
	tests     []test
}

type model struct {
	scenarios []scenario
	limits    []string
}

var (
	quoted   = regexp.MustCompile("`([^`]+)`")
	limit    = regexp.MustCompile(`^- \*\*(.+?)[.,]?\*\*`)
	link     = regexp.MustCompile(`\[(.+?)\]\(.+?\)`)
	testFunc = regexp.MustCompile(`(?m)^func ((?:Test|Fuzz)\w+)\(`)
)

// readModel fails at a row that names no test, or one that is not there.
func readModel(repo fs.FS) (m model, _ error) {
	text, err := fs.ReadFile(repo, modelFile)
	if err != nil {
		return m, fmt.Errorf("%w; run make drill in the repository's folder", err)
	}
	known, err := testsOf(repo)
	if err != nil {
		return m, err
	}
	who := ""
	for line := range strings.Lines(string(text)) {
		if lead := limit.FindStringSubmatch(line); lead != nil {
			m.limits = append(m.limits, link.ReplaceAllString(lead[1], "$1"))
		}
		if !strings.HasPrefix(line, "| ") {
			continue
		}
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		what, names := cells[0], cells[len(cells)-1]
		if names == "Test" {
			who = what
			continue
		}
		tests, err := named(names, known)
		if err != nil {
			return m, fmt.Errorf("%s, at %q: %w", modelFile, what, err)
		}
		m.scenarios = append(m.scenarios, scenario{who, what, tests})
	}
	return m, nil
}

// named reads a row's last cell. A name has its package before a dot, or is in the last folder that the cell has given.
func named(cell string, known []test) (tests []test, _ error) {
	folder := "e2e"
	for _, word := range quoted.FindAllStringSubmatch(cell, -1) {
		if strings.Contains(cell, word[0]+":") {
			folder = word[1]
			continue
		}
		pkg, name, qualified := strings.Cut(word[1], ".")
		at := slices.IndexFunc(known, func(t test) bool {
			return qualified && t.name == name && path.Base(t.dir) == pkg || t == test{folder, word[1]}
		})
		if at < 0 {
			return nil, fmt.Errorf("there is no test %s", word[1])
		}
		tests = append(tests, known[at])
	}
	if tests == nil {
		return nil, fmt.Errorf("%q names no test", cell)
	}
	return tests, nil
}

func testsOf(repo fs.FS) (tests []test, _ error) {
	err := fs.WalkDir(repo, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && file != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !strings.HasSuffix(file, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(repo, file)
		for _, found := range testFunc.FindAllSubmatch(source, -1) {
			tests = append(tests, test{path.Dir(file), string(found[1])})
		}
		return err
	})
	return tests, err
}
