package client

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// This is as much HTTP/1.1 as hutchd's answers need. Linking net/http and using
// its transport would add more than a millisecond to the start of every task.

// response is the answer to one request, on a connection of its own.
type response struct {
	status int
	conn   *os.File
	in     *bufio.Reader

	chunked bool
	left    int64 // of the body or, if chunked, of this chunk
}

// exchange sends a request with a body or a stream on conn, which the response takes over.
func exchange(conn *os.File, method, path, contentType string, body []byte, stream io.Reader, sent func()) (*response, error) {
	length := "Content-Length: " + strconv.Itoa(len(body))
	if stream != nil {
		length = "Transfer-Encoding: chunked"
	}
	head := method + " " + path + " HTTP/1.1\r\nHost: hutch\r\nConnection: close\r\nContent-Type: " + contentType + "\r\n" + length + "\r\n\r\n"
	// A request that is refused early is answered before all of it is read.
	_, writeErr := conn.Write(append([]byte(head), body...))
	if stream != nil {
		sendChunks(conn, stream)
	}
	// The kernel often wakes the core on this CPU. Let it reach its sync, which leaves the CPU free.
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	sent()
	r := &response{conn: conn, in: bufio.NewReader(conn)}
	if err := r.readHead(); err != nil {
		return nil, errors.Join(writeErr, err, conn.Close())
	}
	return r, nil
}

// sendChunks breaks the body off if it cannot all be read, so that the core refuses it.
func sendChunks(conn *os.File, body io.Reader) {
	for buf := make([]byte, 256<<10); ; {
		n, err := body.Read(buf)
		if n > 0 {
			if _, err := fmt.Fprintf(conn, "%x\r\n%s\r\n", n, buf[:n]); err != nil {
				return
			}
		}
		if err != nil {
			_, _ = conn.WriteString(map[bool]string{true: "0\r\n\r\n", false: "cut off\r\n"}[errors.Is(err, io.EOF)]) // the answer tells
			return
		}
	}
}

func (r *response) line() (string, error) {
	line, err := r.in.ReadSlice('\n')
	return strings.TrimSpace(string(line)), unexpected(err)
}

func (r *response) readHead() error {
	line, err := r.line()
	if err != nil {
		return err
	}
	_, rest, _ := strings.Cut(line, " ")
	code, _, _ := strings.Cut(rest, " ")
	if r.status, err = strconv.Atoi(code); err != nil {
		return fmt.Errorf("%q is not an HTTP answer", line)
	}
	for {
		if line, err = r.line(); line == "" || err != nil {
			return err
		}
		if length, ok := strings.CutPrefix(line, "Content-Length: "); ok {
			if err := r.expect(length, 10); err != nil {
				return err
			}
		}
		r.chunked = r.chunked || line == "Transfer-Encoding: chunked"
	}
}

func (r *response) expect(length string, base int) error {
	n, err := strconv.ParseUint(length, base, 63)
	r.left = int64(n)
	return err
}

// Read reads the body. One that is cut off ends in io.ErrUnexpectedEOF.
func (r *response) Read(p []byte) (int, error) {
	if r.left == 0 && r.chunked {
		length, err := r.line()
		if length == "" && err == nil { // the end of the chunk before
			length, err = r.line()
		}
		if err == nil {
			err = r.expect(length, 16)
		}
		if err != nil {
			return 0, err
		}
		r.chunked = r.left > 0
	}
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := r.in.Read(p[:min(int64(len(p)), r.left)])
	r.left -= int64(n)
	return n, unexpected(err)
}

func (r *response) Close() error { return r.conn.Close() }

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
