package relay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hutch/core/tools"
	"hutch/internal/limits"
)

func TestMessageIsOnlySoLong(t *testing.T) {
	for most, message := range map[int]func(n int) string{
		limits.ServerMessage: func(n int) string { return `{"a":"` + strings.Repeat("x", n-8) + `"}` },
		limits.ServerValues:  func(n int) string { return `{"a":[` + strings.Repeat("0,", n-4) + `0]}` },
	} {
		for n, want := range map[int]string{most: "<nil>", most + 1: fmt.Sprint("too long, at over ", most)} {
			_, err := io.Copy(io.Discard, &messages{lines: bufio.NewReader(strings.NewReader(message(n) + "\n"))})
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("at %d: %v", n, err)
			}
		}
	}
}

func TestRemoteMessageHasOnlySoManyValues(t *testing.T) {
	for _, form := range []string{"%s\n\n%s", ": hello\r\n\r\nevent: message\r\ndata: %s\r\ndata:%s\r\n\r\n"} {
		for n, want := range map[int]error{limits.ServerValues: nil, limits.ServerValues + 1: errValues} {
			var refused error
			sent := fmt.Sprintf(form, `{"a":[`, strings.Repeat("0,", n-4)+`0]}`)
			got, err := io.ReadAll(&replies{body: bufio.NewReader(strings.NewReader(sent)), events: form[0] == ':', refused: func(err error) { refused = err }})
			if !errors.Is(err, want) || !errors.Is(refused, want) || (string(got) == sent) != (want == nil) {
				t.Errorf("%q with %d: %v, after %d bytes", form, n, err, len(got))
			}
		}
	}
}

func TestSilentServerIsStartedOnlySoOftenAndForSoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int64
		s := New()
		defer s.Stop()
		s.Set(func() Config {
			return Config{Timeout: time.Hour, Dial: func(context.Context, *Meter) (Link, error) {
				runs.Add(1)
				stdout, silent := io.Pipe()
				deaf, stdin := io.Pipe()
				return Link{Transport: &mcp.IOTransport{Reader: stdout, Writer: stdin}, End: func() string { silent.Close(); deaf.Close(); return "" }}, nil
			}}
		})
		outcomes := make(chan tools.Outcome, limits.ServerRuns+1)
		var calls sync.WaitGroup
		defer calls.Wait()
		for range cap(outcomes) {
			calls.Go(func() { outcomes <- s.Call(t.Context(), "t", tools.Call{}, func() error { return nil }) })
		}
		time.Sleep(limits.ServerStart - time.Second)
		if runs.Load() != limits.ServerRuns || len(outcomes) > 0 {
			t.Errorf("%d runs, and %d calls that have ended", runs.Load(), len(outcomes))
		}
		if time.Sleep(2 * time.Second); len(outcomes) < limits.ServerRuns {
			t.Errorf("%d calls have ended", len(outcomes))
		}
		if out := <-outcomes; out.Effect != tools.NotDone || !strings.Contains(out.Text, "did not answer") {
			t.Errorf("a call came to %+v", out)
		}
	})
}
