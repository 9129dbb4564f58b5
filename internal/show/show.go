// Package show renders text from users and tasks so that it stays text: nothing
// it returns can move a terminal's cursor, hide, or change reading direction.
package show

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Name returns s as it is when that is unambiguous, and quoted otherwise.
func Name[S ~string](s S) string {
	if s != "" && s[0] != '"' && printable(string(s)) {
		return string(s)
	}
	return quote(string(s))
}

// Text escapes what is not printable in s, other than tabs and line feeds.
func Text(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		if r == '\n' || r == '\t' || printable(s[:n]) {
			b.WriteString(s[:n])
		} else {
			b.WriteString(strings.Trim(quote(s[:n]), `"`))
		}
		s = s[n:]
	}
	return b.String()
}

// Line is Text for what has to stay on one line.
func Line(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Text(s), "\n", `\n`), "\t", `\t`)
}

// Word returns s as one word of a shell command.
func Word[S ~string](word S) string {
	s := string(word)
	special := func(r rune) bool {
		return unseen(r) || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("%+,-./:=@_", r)
	}
	switch {
	case s != "" && !strings.ContainsFunc(s, special):
		return s
	case printable(s):
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	quoted := quote(s)
	return "$'" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\'`) + "'"
}

// Command returns args as a line that a shell would read back.
func Command[S ~string](args []S) string {
	words := make([]string, len(args))
	for i, a := range args {
		words[i] = Word(a)
	}
	return strings.Join(words, " ")
}

// Cut shortens text to at most n bytes, between characters.
func Cut(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n]
}

// Count returns "1 file" or "2 files".
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unseen)
}

// unseen also knows the letters and marks that are drawn as nothing.
func unseen(r rune) bool {
	const blankBraille = 0x2800
	return !unicode.IsPrint(r) || r > unicode.MaxLatin1 && (r == blankBraille || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector))
}

// quote is strconv.Quote for all that is unseen.
func quote(s string) string {
	var b strings.Builder
	for _, r := range strconv.Quote(s) {
		if unseen(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// QR draws a code, two rows on each line, black on white whatever the terminal's colours.
func QR(rows []string) string {
	var b strings.Builder
	for y := 0; y < len(rows); y += 2 {
		b.WriteString("\x1b[38;5;16;48;5;231m")
		for x := range len(rows[y]) {
			below := rows[min(y+1, len(rows)-1)] // the last is a margin
			b.WriteString([]string{" ", "▄", "▀", "█"}[rows[y][x]&1<<1|below[x]&1])
		}
		b.WriteString("\x1b[0m\n")
	}
	return b.String()
}
