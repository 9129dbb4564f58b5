package tree

import (
	"fmt"
	"regexp"
)

// StagingNames returns what a keep calls the new and the old entry of a swap, while they lie beside their place.
func StagingNames(keep string, swap int) (staged, displaced string) {
	stem := fmt.Sprintf(".hutch-%s-%d", keep, swap)
	return stem + ".new", stem + ".old"
}

var staging = regexp.MustCompile(`(^|/)\.hutch-[^/]+-\d+\.(new|old)(/|$)`)

// IsStaging reports whether a path is at or below one of StagingNames.
func IsStaging(path string) bool { return staging.MatchString(path) }
