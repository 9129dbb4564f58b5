package relay

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"hutch/internal/jsonsize"
	"hutch/internal/limits"
)

var (
	errBytes  = fmt.Errorf("a message of its is too long, at over %d bytes", limits.ServerMessage)
	errValues = fmt.Errorf("a message of its is too long, at over %d values", limits.ServerValues)
)

// messages are the lines that are one JSON object each. Many servers print a banner too, and a batch would get past the meter.
type messages struct {
	io.Closer
	lines *bufio.Reader
	rest  []byte
}

func (m *messages) Read(p []byte) (int, error) {
	for len(m.rest) == 0 {
		line, err := m.line()
		if err != nil {
			return 0, err
		}
		if line = bytes.TrimSpace(line); bytes.HasPrefix(line, []byte("{")) && json.Valid(line) {
			if jsonsize.Over(line, limits.ServerValues, nil) {
				return 0, errValues
			}
			line = append(line, '\n')
			m.rest = line
		}
	}
	n := copy(p, m.rest)
	m.rest = m.rest[n:]
	return n, nil
}

func (m *messages) line() (line []byte, err error) {
	for more := true; more && err == nil; {
		var part []byte
		if part, more, err = m.lines.ReadLine(); len(line)+len(part) > limits.ServerMessage {
			return nil, errBytes
		}
		line = append(line, part...)
	}
	return line, err
}

// replies is a remote server's body, of which each message is held back until it has been measured.
type replies struct {
	io.Closer
	body    *bufio.Reader // which the meter bounds
	events  bool          // it is a stream of those, and not one message
	refused func(error)
	rest    []byte
	err     error
}

func (r *replies) Read(p []byte) (int, error) {
	if len(r.rest) == 0 && r.err == nil {
		r.rest, r.err = r.next()
	}
	if len(r.rest) == 0 {
		return 0, r.err
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func (r *replies) next() (whole []byte, err error) {
	var message []byte
	for ended := false; !ended && err == nil && len(whole) <= limits.ServerMessage; {
		var line []byte
		line, err = r.body.ReadBytes('\n')
		whole, ended = append(whole, line...), r.events && len(bytes.TrimRight(line, "\r\n")) == 0
		if data, isData := bytes.CutPrefix(line, []byte("data:")); isData && r.events {
			message = append(append(message, bytes.TrimSpace(data)...), '\n')
		}
	}
	if !r.events {
		message = whole
	}
	switch {
	case len(whole) > limits.ServerMessage:
		err = errBytes
	case jsonsize.Over(message, limits.ServerValues, nil):
		err = errValues
	default:
		return whole, err
	}
	r.refused(err)
	return nil, err
}
