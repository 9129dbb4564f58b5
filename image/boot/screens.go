package boot

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// screens are the terminals that a person may be at. All show the same, and any can answer.
type screens struct {
	files []*os.File
	lines chan string
}

func openScreens(paths ...string) *screens {
	s := &screens{lines: make(chan string)}
	for _, path := range paths {
		file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
		if err != nil { // most machines have no serial port
			continue
		}
		s.files = append(s.files, file)
		go func() {
			for typed := bufio.NewScanner(file); typed.Scan(); {
				s.lines <- typed.Text()
			}
		}()
	}
	return s
}

func (s *screens) say(format string, args ...any) {
	for _, file := range s.files {
		fmt.Fprintf(file, format, args...)
	}
}

func (s *screens) ask(prompt string) string {
	s.say("%s", prompt)
	return strings.TrimSpace(<-s.lines)
}

// askFor returns nothing if no one answers in time.
func (s *screens) askFor(limit time.Duration, prompt string) string {
	s.say("%s", prompt)
	select {
	case line := <-s.lines:
		return strings.TrimSpace(line)
	case <-time.After(limit):
		return ""
	}
}

func (s *screens) askSecret(prompt string) string {
	s.echo(false)
	defer s.say("\n")
	defer s.echo(true)
	s.say("%s", prompt)
	return <-s.lines
}

func (s *screens) echo(on bool) {
	for _, file := range s.files {
		if mode, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS); err == nil {
			if mode.Lflag &^= unix.ECHO; on {
				mode.Lflag |= unix.ECHO
			}
			_ = unix.IoctlSetTermios(int(file.Fd()), unix.TCSETS, mode) // it has just been read
		}
	}
}
