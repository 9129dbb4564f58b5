// Package jsonsize measures JSON before it is decoded, since a value of two bytes can take a hundred in memory.
package jsonsize

import (
	"bytes"
	"encoding/json/jsontext"
)

// Over reports whether data has more than so many values and names, up to its first flaw.
// It passes over a member that the caller leaves undecoded, if raw has its name at its depth, from 1.
func Over(data []byte, most int, raw map[int]string) bool {
	if len(data) <= most {
		return false
	}
	// It takes all that any decoder does, or a flaw at the start would hide the rest.
	tokens := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for n := 0; n <= most; {
		token, err := tokens.ReadToken()
		if err != nil {
			return false
		}
		if kind := token.Kind(); kind != '}' && kind != ']' {
			n++
		}
		in, read := tokens.StackIndex(tokens.StackDepth())
		if name, has := raw[tokens.StackDepth()]; has && in == '{' && read%2 == 1 && token.String() == name && tokens.SkipValue() != nil {
			return false
		}
	}
	return true
}
