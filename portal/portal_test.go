package portal

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"

	"hutch/core"
	"hutch/internal/limits"
	"hutch/internal/show"
)

var (
	ownTags   = regexp.MustCompile(`</?(p|br|em|strong|code|pre|ul|ol|li|h\d|blockquote|table|thead|tbody|tr|th|td)( class="language-[^"<>]*"| start="\d+")?>`)
	ownColour = regexp.MustCompile(`<span class="\w">|</span>`)
)

func FuzzMarkdownHasOnlyItsOwnTags(f *testing.F) {
	for _, seed := range []string{"**a** `b`\n\n- c", "![a](//e.test/a) [b](javascript:x) <//e.test> <img src=x>", "```\"><b>\nx\n```", "a|b\n-|:-\n<i>|&#x202e;", "[a]: //e.test\n\n[a]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := string(markdown(text)); strings.ContainsAny(ownTags.ReplaceAllString(got, ""), "<>") || show.Text(got) != got {
			t.Errorf("it became %q", got)
		}
	})
}

func FuzzColoursChangeNoText(f *testing.F) {
	for _, seed := range []string{"/* a\n<b> */ x := \"\u202e\"\r\n", "'''\n\xff", "<script>\nalert(1)", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		lines := strings.Split(text, "\n")
		for _, file := range []string{"a.go", "a.py", "a.html", "a.md", "none"} {
			for i, line := range newPainter().paint(file, lines) {
				bare := ownColour.ReplaceAllString(string(line), "")
				want, crlf := strings.CutSuffix(lines[i], "\r")
				if want = show.Text(want) + map[bool]string{true: "␍"}[crlf]; html.UnescapeString(bare) != want || strings.Contains(bare, "<") {
					t.Errorf("in %s, %q became %q", file, lines[i], line)
				}
			}
		}
	})
}

const sampleDiff = `diff --git a/f b/f
old mode 100644
new mode 100755
--- a/f
+++ b/f
@@ -1,2 +1,2 @@
 same
--- old
+++ new
@@ -9 +9,0 @@
-diff --git
\ No newline at end of file
`

func TestDiffIsReadWhereverItIsCut(t *testing.T) {
	var f fileDiff
	for size := range len(sampleDiff) + 1 {
		f = readDiff(core.FileDiff{ID: "f", Diff: sampleDiff[:size]}, newPainter())
	}
	const want = "[old mode 644 new mode 755] [{same 1 1 same} {del 2 0 -- old} {add 0 2 ++ new} {gap 0 0 @@ -9 +9,0 @@} {del 9 0 diff --git} {gap 0 0 No line feed at the end}] 1 2"
	if got := fmt.Sprint(f.Notes, f.Rows, f.Added, f.Deleted); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestOutputIsTheSameInAnyPieces(t *testing.T) {
	const printed, want = "\x1b[1;32mgrün\x1b[0m 日本\r\n10%\r20%\n\u202e\a\xff", "grün 日本\n10%\r20%\n\\u202e\\a\\xff"
	for size := 1; size <= len(printed); size++ {
		var (
			output tail
			got    string
		)
		for rest := printed; rest != ""; {
			output.add([]byte(rest[:min(size, len(rest))]))
			rest = rest[min(size, len(rest)):]
			text, skipped := output.take(rest == "")
			if got += text; skipped {
				t.Fatal("something is said to be left out")
			}
		}
		if got != want {
			t.Errorf("in pieces of %d, it is %q", size, got)
		}
	}
}

func TestLongProseIsLeftPlain(t *testing.T) {
	for _, n := range []int{limits.Markdown, limits.Markdown + 1} {
		if page := string(markdown("*a* " + strings.Repeat("x", n-4))); strings.Contains(page, "<em>") == (n > limits.Markdown) {
			t.Errorf("%d bytes became %.40s", n, page)
		}
	}
}

func TestFloodIsCutToItsEnd(t *testing.T) {
	var output tail
	for range 100 {
		output.add(make([]byte, limits.ShownOutput/3))
	}
	output.add([]byte(strings.Repeat("a", limits.ShownOutput)))
	if text, skipped := output.take(false); text != strings.Repeat("a", limits.ShownOutput) || !skipped || cap(output.data) > 8*limits.ShownOutput {
		t.Errorf("it gave %d bytes, and holds %d", len(text), cap(output.data))
	}
}
