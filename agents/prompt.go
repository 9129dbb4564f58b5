package agents

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hutch/internal/limits"
)

// Standing returns what the owner has laid down for the agent: its instructions, its
// notes, and the skills in its own folders and in those named.
func (t *Task) Standing(skillFolders ...string) string {
	var b strings.Builder
	section := func(title, text string) {
		if text = strings.TrimSpace(text); text != "" {
			fmt.Fprintf(&b, "\n\n# %s\n\n%s", title, text)
		}
	}
	for _, folder := range t.Skills {
		skillFolders = append(skillFolders, string(folder))
	}
	section("Your owner's instructions", t.Instructions)
	section("Your notes from earlier tasks", t.Notes)
	section("Skills: read the file of one that fits the job, and follow it", skills(skillFolders))
	return b.String()
}

// skills lists each SKILL.md with its front matter, which a model reads as well as any parser.
func skills(folders []string) string {
	var found []string
	for _, folder := range folders {
		below, _ := os.ReadDir(folder) // most workspaces have none
		paths := []string{filepath.Join(folder, "SKILL.md")}
		for _, entry := range below {
			paths = append(paths, filepath.Join(folder, entry.Name(), "SKILL.md"))
		}
		for _, path := range paths {
			if text := Guide(path); text != "" && len(found) < limits.Skills {
				front, _, _ := strings.Cut(strings.TrimPrefix(text, "---"), "\n---")
				found = append(found, "## "+path+"\n"+Elide(strings.TrimSpace(front), limits.FrontMatter))
			}
		}
	}
	return strings.Join(found, "\n\n")
}

// Guide returns the text of a file that is written for agents, or nothing if there is none.
func Guide(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), limits.Guide)) // a folder has no text
	text := strings.TrimSpace(strings.ReplaceAll(string(data), "\r\n", "\n"))
	if len(data) == limits.Guide {
		text += "\n[Read the file for the rest.]"
	}
	return text
}
