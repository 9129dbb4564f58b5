package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"hutch/client"
	"hutch/core/api"
)

const (
	inputChunk = 256 << 10
	// backgroundPoll is how often a job in the background looks whether it has the terminal again.
	backgroundPoll = 100 * time.Millisecond
	escapeKey      = 0x1d // Ctrl-]
	interruptKey   = 0x03 // Ctrl-C
	detachKey      = 'd'
	answerKey      = 'a'
	unknownOffset  = -1
)

// forwardInput copies stdin to the task. Only the true end of stdin is passed
// on as one, so input that was cut off never looks whole.
func (s *session) forwardInput(offset int64) {
	buf := make([]byte, inputChunk)
	for at := (api.Input{Offset: offset}); !at.Closed; {
		n, err := s.readStdin(buf)
		if err != nil && !errors.Is(err, io.EOF) {
			s.leave(fmt.Errorf("%w; task %s waits for the rest of its input, or for hutch stop", err, s.id))
		}
		if at.Offset == unknownOffset { // so that the write can be repeated
			at = s.send("offset=-1", nil)
		}
		at = s.send(fmt.Sprintf("offset=%d&eof=%t", at.Offset, err != nil), buf[:n])
	}
}

// forwardKeys reads on while the task does not, so that the keys to detach always work.
func (s *session) forwardKeys() {
	typed := make(chan []byte, 1024)
	go func() {
		for keys := range typed {
			s.send("keys=true", keys)
		}
	}()
	var filter escapeFilter
	for buf := make([]byte, 4096); ; {
		n, err := s.readStdin(buf)
		keys, command := filter.filter(buf[:n])
		if command == detachKey || err != nil {
			s.leave(errDetached)
		}
		s.interrupted.Store(slices.Contains(keys, interruptKey))
		if typed <- keys; command == answerKey {
			s.prompt()
		}
	}
}

func (s *session) send(query string, data []byte) (at api.Input) {
	at, err := s.client.Insist[api.Input](client.Post, client.Task(s.id, "/input?"+query), data)
	if err != nil {
		s.leave(err)
	}
	return at
}

func (s *session) readStdin(buf []byte) (int, error) {
	for {
		n, err := os.Stdin.Read(buf)
		if errors.Is(err, syscall.EBADF) { // open for writing only, as nohup leaves it
			return 0, io.EOF
		}
		if !errors.Is(err, syscall.EIO) || !inBackground() {
			return n, err
		}
		for inBackground() {
			time.Sleep(backgroundPoll)
		}
		s.keyboard.take()
	}
}

// escapeFilter finds the keys that are for Hutch among what is typed.
type escapeFilter struct{ escaped bool }

func (f *escapeFilter) filter(typed []byte) (passed []byte, command byte) {
	for _, key := range typed {
		switch was := f.escaped; {
		case was && (key == detachKey || key == answerKey): // what follows was typed blind, and is dropped
			f.escaped = false
			return passed, key
		case was && key != escapeKey:
			passed, f.escaped = append(passed, escapeKey, key), false
		case was || key != escapeKey: // pressed twice, it passes once
			passed, f.escaped = append(passed, key), false
		default:
			f.escaped = true
		}
	}
	return passed, 0
}
