package patch

import (
	"fmt"
	"strings"

	"hutch/internal/show"
)

// quote writes a name as git reads it: bare if it is plain, else with octal escapes.
func quote(name string) string {
	if show.Name(name) == name && !strings.ContainsAny(name, `"\`) {
		return name
	}
	var b strings.Builder
	b.WriteByte('"')
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			b.Write([]byte{'\\', c})
		case c == '\n':
			b.WriteString(`\n`)
		case c == '\t':
			b.WriteString(`\t`)
		case c < ' ' || c > '~':
			fmt.Fprintf(&b, `\%03o`, c)
		default:
			b.WriteByte(c)
		}
	}
	b.WriteByte('"')
	return b.String()
}

// terminated ends a name that has spaces with a tab, as git does.
func terminated(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}
