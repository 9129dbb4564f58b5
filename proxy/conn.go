package proxy

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hutch/internal/limits"
	"hutch/proxy/greeting"
	"hutch/proxy/rules"
)

// greetingPause is how long a client has to show its protocol, where it may be
// waiting for the server instead.
const greetingPause = 250 * time.Millisecond

// taskConn is a connection from a task.
type taskConn struct {
	*net.TCPConn
	early   []byte        // read, and not yet passed on
	asked   bool          // it sent a CONNECT that has no answer yet
	target  *rules.Target // set once its requests are read
	said    func()        // is called once it has no more to send
	release []func()
	broken  atomic.Bool // by a reset, which unlike an end of its input shows that the client has gone
	once    sync.Once
}

func (c *taskConn) Read(p []byte) (int, error) {
	if len(c.early) == 0 {
		n, err := c.TCPConn.Read(p)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrDeadlineExceeded) {
			c.broken.Store(true)
		}
		return n, err
	}
	n := copy(p, c.early)
	c.early = c.early[n:]
	return n, nil
}

// WriteTo hides the TCPConn's, which would skip the early bytes.
func (c *taskConn) WriteTo(w io.Writer) (int64, error) { return io.Copy(w, struct{ io.Reader }{c}) }

func (c *taskConn) Close() error {
	c.once.Do(func() {
		for _, release := range c.release {
			release()
		}
	})
	return c.TCPConn.Close()
}

// abort resets the connection, so that what was cut off does not look complete.
func (c *taskConn) abort() {
	_ = c.SetLinger(0) // it may be closed already
	c.TCPConn.Close()
}

// establish answers a CONNECT.
func (c *taskConn) establish() {
	if c.asked {
		c.asked = false
		_, _ = io.WriteString(c.TCPConn, "HTTP/1.1 200 Connection established\r\n\r\n") // the next read fails too
	}
}

// turnAway tells a client why, if it speaks HTTP.
func (c *taskConn) turnAway(why error) {
	defer c.Close()
	if !c.asked {
		if len(c.early) == 0 {
			_ = c.readMore(greetingPause) // it need not speak
		}
		if hello, _ := greeting.Parse(c.early); hello.Kind != greeting.HTTP {
			c.abort()
			return
		}
	}
	text, status := why.Error()+"\n", statusOf(why)
	fmt.Fprintf(c.TCPConn, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
		status, http.StatusText(status), len(text), text)
}

func statusOf(err error) int {
	if _, refused := errors.AsType[*rules.Refusal](err); refused {
		return http.StatusForbidden
	}
	return http.StatusBadGateway
}

// readMore adds to the early bytes. With no patience given, it waits as long as the connection lasts.
func (c *taskConn) readMore(patience time.Duration) error {
	if patience > 0 {
		_ = c.SetReadDeadline(time.Now().Add(patience)) // if these fail, so does the read
		defer c.SetReadDeadline(time.Time{})            //nolint:errcheck // as above
	}
	c.early = slices.Grow(c.early, 512)
	n, err := c.TCPConn.Read(c.early[len(c.early):cap(c.early)])
	c.early = c.early[:len(c.early)+n]
	return err
}

// greet reads the client's first bytes until they show what it speaks. On a port
// of the web, no client has a reason to stop halfway and wait.
func (c *taskConn) greet(web bool) (greeting.Greeting, error) {
	for began, pieces := time.Now(), min(len(c.early), 1); ; pieces++ {
		hello, err := greeting.Parse(c.early)
		unsure, patience := errors.Is(err, greeting.ErrUnsure), max(limits.HeadTimeout-time.Since(began), 1)
		switch {
		case !unsure && !errors.Is(err, greeting.ErrShort), len(c.early) > limits.HeadBytes, pieces >= limits.GreetingPieces:
			return hello, err
		case len(c.early) == 0:
			patience = 0
		case unsure && !web:
			patience = greetingPause
		}
		switch readErr := c.readMore(patience); {
		case patience == 0 && readErr == nil:
			began = time.Now()
		case readErr == nil:
		case unsure && (errors.Is(readErr, io.EOF) || !web && errors.Is(readErr, os.ErrDeadlineExceeded)):
			return greeting.Greeting{}, nil
		default:
			return hello, readErr
		}
	}
}
