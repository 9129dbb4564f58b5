package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hutch/cli"
)

func manualPages(t *testing.T) []string {
	top, _ := filepath.Glob("../*.md") // the patterns are good
	docs, _ := filepath.Glob("../docs/*.md")
	if len(top) == 0 || len(docs) == 0 {
		t.Fatal("the manual is not there")
	}
	return append(top, docs...)
}

func readPage(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	return string(text)
}

// captures returns the first group of each match.
func captures(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

// examplesIn returns the commands of a page's sh blocks. An indented line goes on from the one before.
func examplesIn(page string) []string {
	return captures(`(?m)^(\S.*(?:\n +.*)*)`, strings.Join(captures("(?ms)^```sh\n(.*?)^```", page), ""))
}

func withoutBlocks(page string) string {
	return regexp.MustCompile("(?ms)^```.*?^```").ReplaceAllString(page, "")
}

func TestLinksInTheManual(t *testing.T) {
	t.Parallel()
	for _, file := range manualPages(t) {
		for _, link := range captures(`\]\(([^):]+)\)`, withoutBlocks(readPage(t, file))) {
			name, anchor, _ := strings.Cut(link, "#")
			target := file
			if name != "" {
				target = filepath.Join(filepath.Dir(file), name)
			}
			isAnchor := func(heading string) bool {
				return anchor == strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.ContainsFunc(captures(`(?m)^#+ (.*)`, readPage(t, target)), isAnchor) {
				t.Errorf("in %s, %s leads nowhere", file, link)
			}
		}
	}
}

// invocation finds a program where a command can start, and its arguments.
var invocation = regexp.MustCompile(`(?m)(?:^ *|sudo |[&:;] |-- |['(])(?:bin/)?(hutch|hutchd|hutch-release|make) `)

// argumentsAt splits what follows a program's name, up to the end of its own arguments. A quoted one becomes ARG.
func argumentsAt(text string) []string {
	text = regexp.MustCompile(`'[^']*'|"[^"]*"`).ReplaceAllString(strings.ReplaceAll(text, "\\\n", ""), "ARG")
	return strings.Fields(regexp.MustCompile(` -- | #|[\n&;|<>'"]`).Split(" "+text, 2)[0])
}

func TestCommandsInTheManual(t *testing.T) {
	t.Parallel()
	release := filepath.Join(t.TempDir(), "hutch-release")
	equal(t, "building hutch-release", finish(t, exec.Command("go", "build", "-buildvcs=false", "-o", release, "../cmd/hutch-release")), result{})
	makefile, coreHelp := readPage(t, "../Makefile"), finish(t, exec.Command("hutchd", "--help")).stdout
	exists := map[string]func(args []string) bool{
		"hutch": isHutchCommand,
		"hutchd": func(args []string) bool {
			return !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--") && !strings.Contains(coreHelp, " "+arg) })
		},
		"hutch-release": func(args []string) bool {
			return finish(t, exec.Command(release, append(args, "--help")...)).status == 0
		},
		"make": func(args []string) bool {
			return strings.Contains(args[0], "=") || strings.Contains(makefile, "\n"+args[0]+":")
		},
	}
	for _, file := range manualPages(t) {
		page := readPage(t, file)
		for _, code := range append(examplesIn(page), captures("`([^`\n]+)`", withoutBlocks(page))...) {
			for _, at := range invocation.FindAllStringSubmatchIndex(code, -1) {
				program, args := code[at[2]:at[3]], argumentsAt(code[at[1]:])
				if len(args) > 0 && !exists[program](args) {
					t.Errorf("%s has a command, flag or target that does not exist: %s %s", file, program, strings.Join(args, " "))
				}
			}
		}
	}
}

func isHutchCommand(args []string) bool {
	cmd, rest, err := cli.Commands().Find(args)
	if err != nil || cmd.HasSubCommands() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") && cmd.ValidateArgs(rest[:1]) != nil {
		return false
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	for _, name := range captures(`[ \[(](--?[a-z][a-z-]*)`, " "+strings.Join(rest, " ")) {
		long, isLong := strings.CutPrefix(name, "--")
		if isLong && cmd.Flag(long) == nil || !isLong && cmd.Flags().ShorthandLookup(name[1:2]) == nil {
			return false
		}
	}
	return true
}

func TestWrongCommandsAreNoticed(t *testing.T) {
	for line, want := range map[string]bool{
		"update source URL --daily 03:00 # --any": true, "run -d --allow 'a --b' -- ls --all": true, "update URL": true,
		"updat": false, "vault store A": false, "update --chek": false, "run -z -- true": false, "fork ID [--from N]": false,
	} {
		equal(t, line, isHutchCommand(argumentsAt(line)), want)
	}
}
