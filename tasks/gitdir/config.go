package gitdir

import (
	"regexp"
	"slices"
	"strings"
)

var (
	sectionLine = regexp.MustCompile(`^\[([a-z]+)(?: "[^"\\]*")?\]$`)
	// everyday are the lines that git init, clone, branch and config user.* write.
	everyday = map[string]*regexp.Regexp{
		"core":   regexp.MustCompile(`^((filemode|logallrefupdates|ignorecase|precomposeunicode|symlinks) = (true|false)|bare = false|repositoryformatversion = 0)$`),
		"user":   regexp.MustCompile(`^(name|email) = [\pL\pN][\pL\pN .@+_'-]*$`),
		"branch": regexp.MustCompile(`^(remote = [\w.][\w.-]*|merge = refs/[\w./-]+|rebase = (true|false))$`),
		"remote": regexp.MustCompile(`^(url = (https?://|ssh://|git@)\w[\w.:/@~-]*|fetch = \+?refs/heads/[\w./*-]+:refs/remotes/[\w./*-]+)$`),
	}
)

// harmless reports whether going from one configuration to another changes only
// everyday settings. It judges lines, not meanings: whatever it cannot read
// plainly must be the same in both.
func harmless(before, after string) bool {
	if strings.Contains(strings.ReplaceAll(after, "\r", ""), "\\\n") { // a line that goes on would swallow the next
		return false
	}
	return slices.Equal(unusual(before, before), unusual(after, before))
}

// unusual returns the lines of text that are not everyday ones, each with its section.
func unusual(text, before string) (found []string) {
	var header string
	var usual *regexp.Regexp
	for line := range strings.Lines(text) {
		switch line = strings.Trim(line, " \t\r\n"); {
		case line == "":
		case line[0] == '[':
			header, usual = line, nil
			match := sectionLine.FindStringSubmatch(line)
			if match == nil {
				found = append(found, line)
			} else if match[1] != "remote" || !strings.Contains(before, line) { // where an old remote leads is not everyday
				usual = everyday[match[1]]
			}
		case usual == nil || !usual.MatchString(line):
			found = append(found, header+line)
		}
	}
	return found
}
