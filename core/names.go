package core

import (
	"fmt"
	"regexp"

	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/show"
)

var plainName = regexp.MustCompile(fmt.Sprintf(`^[A-Za-z0-9][A-Za-z0-9._-]{0,%d}$`, limits.PlainName-1))

// errName refuses a name that is not a plainName.
func errName(kind, name string) error {
	return fault.Invalid.Errorf("%s cannot name a %s; use up to %d letters, digits, dots, - and _, starting with a letter or a digit", show.Name(name), kind, limits.PlainName)
}
