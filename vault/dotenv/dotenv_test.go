package dotenv

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"hutch/internal/limits"
)

const sample = `# Keys
PLAIN=abc
export  EXPORTED = spaced out   # and a comment

  HASH=abc#def
EQUALS=YWJj==
DOUBLE="a \"b\" #c\n\d"
SINGLE='$PLAIN \n'   # none of that
DOLLAR=pa$WORD$1
BUILT=${PLAIN}:$PLAIN:\$PLAIN
LINES="one
  two # three
"
YAML: like
EMPTY=
NOTHING= # at all
PLAIN=again
export PLAIN
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := "PLAIN=abc|EXPORTED=spaced out|HASH=abc#def|EQUALS=YWJj==|DOUBLE=a \"b\" #c\n\\d|SINGLE=$PLAIN \\n|DOLLAR=pa$WORD$1|" +
		"BUILT=abc:abc:$PLAIN|LINES=one\n  two # three\n|YAML=like|EMPTY=|NOTHING=|PLAIN=again|"
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for name, file := range map[string]string{
		"clean": sample, "CRLF": crlf, "CR": strings.ReplaceAll(sample, "\n", "\r"), "BOM": "\ufeff" + sample, "UTF-16": wide, "unended": strings.TrimSpace(sample),
	} {
		entries, err := Parse([]byte(file))
		var got string
		for _, e := range entries {
			got += e.Name + "=" + e.Value + e.Problem + "|"
		}
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestValuesFromElsewhereAreNotGuessed(t *testing.T) {
	for _, file := range []string{"A=${B}", "A=$B", `A="x${B:-y}"`, "A=$(cat key)", "PASSED_ON", "B=${C}\nA=x$B"} {
		if entries, err := Parse([]byte(file)); err != nil || entries[len(entries)-1].Problem == "" {
			t.Errorf("%q gave %v, %v", file, entries, err)
		}
	}
}

func TestErrorsNameTheLineAndQuoteNothing(t *testing.T) {
	for _, line := range []string{"hunter2", `A="hunter2`, `A='hun'ter2'`, "A=“hunter2”", "A=" + strings.Repeat("$B", 10_000)} {
		if _, err := Parse([]byte("B=hunter2\n" + line + "\n")); err == nil || !strings.HasPrefix(err.Error(), "line 2 ") || strings.Contains(err.Error(), "ter2") {
			t.Errorf("%.20q gave %v", line, err)
		}
	}
}

func TestValuesCannotMultiply(t *testing.T) {
	if _, err := Parse([]byte("A=" + strings.Repeat("x", limits.SecretBytes) + strings.Repeat("\nB=$A", 1000))); err == nil {
		t.Error("64 MiB of values were read")
	}
}

func FuzzQuotedValuesComeBack(f *testing.F) {
	f.Add(sample)
	f.Add(`a"b\$c`)
	f.Fuzz(func(t *testing.T, value string) {
		_, _ = Parse([]byte(value)) // as a file, it must only not panic
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "\r", `\r`).Replace(value)
		if entries, err := Parse([]byte(`A="` + quoted + `"`)); len(value) < limits.SecretBytes && (err != nil || len(entries) != 1 || entries[0] != Entry{Name: "A", Value: value, Line: 1}) {
			t.Errorf("%q came back as %v, %v", value, entries, err)
		}
	})
}
