package server

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"hutch/internal/limits"
)

// onePipe is a listener with one connection, which has no buffer.
type onePipe chan net.Conn

func (l onePipe) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (onePipe) Close() error   { return nil }
func (onePipe) Addr() net.Addr { return &net.UnixAddr{} }

func TestStalledTransferEnds(t *testing.T) {
	piece := make([]byte, 64<<10) // more than net/http holds back
	for name, c := range map[string]struct {
		head  string
		serve func(http.ResponseWriter, *http.Request) error
		move  func(net.Conn, []byte) (int, error)
	}{
		"a backup": {"GET / HTTP/1.1", func(w http.ResponseWriter, r *http.Request) (err error) {
			for out := (patient{&sink{w: w}, r.Context()}); err == nil; {
				_, err = out.Write(piece)
			}
			return err
		}, func(conn net.Conn, p []byte) (int, error) { return io.ReadFull(conn, p) }},
		"a restore": {"POST / HTTP/1.1\r\nContent-Length: 1000000000", func(w http.ResponseWriter, r *http.Request) error {
			var in Raw
			in.Resolve(humago.NewContext(nil, r, w))
			_, err := io.Copy(io.Discard, in.body)
			return err
		}, net.Conn.Write},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, server := net.Pipe()
			defer time.Sleep(time.Minute) // net/http lingers before it hangs up
			defer client.Close()
			l, ended := make(onePipe, 1), make(chan error, 1)
			l <- server
			close(l)
			go http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { ended <- c.serve(w, r) })) //nolint:errcheck // it ends at its second Accept
			fmt.Fprint(client, c.head, "\r\nHost: a\r\n\r\n")
			for range 3 {
				time.Sleep(limits.Stall - 1)
				if _, err := c.move(client, make([]byte, 2*len(piece))); err != nil || len(ended) > 0 {
					t.Fatalf("%s that is only slow has ended: %v", name, err)
				}
			}
			stalled := time.Now()
			if err := <-ended; !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(stalled) != limits.Stall {
				t.Errorf("%s, after %v: %v", name, time.Since(stalled), err)
			}
		})
	}
}
