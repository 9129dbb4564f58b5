package endpoint

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"hutch/internal/limits"
)

func TestRequestsWaitTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Int64
		end := make(chan struct{})
		defer close(end)
		e := New(Task{Life: t.Context(), Model: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { begun.Add(1); <-end })})
		for range limits.EndpointRequests + 1 {
			go e.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/model/v1/messages", nil))
		}
		for ended := range int64(2) {
			if synctest.Wait(); begun.Load() != limits.EndpointRequests+ended {
				t.Errorf("%d have begun once %d have ended", begun.Load(), ended)
			}
			end <- struct{}{}
		}
	})
}

func TestUnusedSessionEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, session := (&endpoint{Life: t.Context()}).sessions("s."), ""
		post := func(method, params string) *httptest.ResponseRecorder {
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/mcp/s",
				strings.NewReader(`{"jsonrpc": "2.0", "id": 1, "method": "`+method+`", "params": `+params+`}`))
			r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Session-Id": {session}}
			server.ServeHTTP(w, r)
			return w
		}
		session = post("initialize", `{"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}`).Header().Get("Mcp-Session-Id")
		for _, idle := range []time.Duration{limits.IdleSession - 1, limits.IdleSession - 1, limits.IdleSession + 1} { // each use starts the time over
			time.Sleep(idle)
			want := http.StatusOK
			if idle > limits.IdleSession {
				want = http.StatusNotFound
			}
			if w := post("ping", "{}"); w.Code != want {
				t.Errorf("after %v: %d %s", idle, w.Code, w.Body)
			}
		}
	})
}
