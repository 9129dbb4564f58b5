// Package fault marks errors that a user can act on, so that each interface can
// report them in its own way. Any other error is a failure of the box.
package fault

import (
	"errors"
	"fmt"
)

// Kind says whose move it is.
type Kind int

// The kinds of fault.
const (
	Internal Kind = iota // the box failed
	Invalid              // the request is wrong
	Denied               // the caller may not do this
	NotFound             // the thing named does not exist
	Conflict             // not in the present state
	Busy                 // try again later
	Unknown              // the caller has shown no credential that holds
	Unproven             // it takes a passkey
	TooLarge             // the request's body is
	TooMany              // the caller has made too many requests
)

type marked struct {
	error
	kind Kind
}

func (m marked) Unwrap() error { return m.error }

// Errorf formats an error of this kind. The text names the cause, then the next step.
func (k Kind) Errorf(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), k}
}

// KindOf returns the kind of the outermost marked error in err's chain.
func KindOf(err error) Kind {
	m, _ := errors.AsType[marked](err)
	return m.kind
}

// Status returns the HTTP status of an answer that reports err.
func Status(err error) int {
	return map[Kind]int{Internal: 500, Invalid: 400, Denied: 403, NotFound: 404, Conflict: 409, Busy: 503, Unknown: 401, Unproven: 428, TooLarge: 413, TooMany: 429}[KindOf(err)]
}
