package agents

import (
	"fmt"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"hutch/core/api"
	"hutch/internal/show"
)

// Note tells whoever watches the task how it is going. Stdout is for answers alone.
func Note(format string, args ...any) {
	if text := strings.TrimSpace(fmt.Sprintf(format, args...)); text != "" {
		fmt.Fprintln(os.Stderr, show.Text(text))
	}
}

// Elide cuts the middle out of a text of over about n bytes, and says so there.
func Elide(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes left out]\n%s", text[:n/2], len(text)-n/2*2, text[len(text)-n/2:]), "")
}

// Gist is the start of a text, on one line.
func Gist(text string) string {
	const most = 100
	if text = strings.Join(strings.Fields(text[:min(len(text), 4*most)]), " "); len(text) > most {
		text = text[:most] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// Action names a call of a tool, with the part of its input that says the most.
func Action(tool, input string) string {
	for _, field := range []string{"command", "pattern", "path", "file_path", "filePath", "text", "prompt"} {
		if value := gjson.Get(input, field); value.Type == gjson.String {
			return Gist(tool + " " + strings.TrimPrefix(value.Str, os.Getenv(api.WorkspaceVariable)+"/"))
		}
	}
	return Gist(tool + " " + input)
}
