package kit

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"hutch/internal/limits"
)

func TestOnlySoMuchOfAReplyIsRead(t *testing.T) {
	service := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.FormValue("size"))
		_, _ = w.Write(make([]byte, size))
	}))
	usual := http.DefaultTransport
	http.DefaultTransport = service.Client().Transport
	defer func() { http.DefaultTransport = usual }()
	for size, want := range map[int]string{limits.ServiceReply: "<nil>", limits.ServiceReply + 1: "its answer is over 16777216 bytes"} {
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprint("http://a.test/?size=", size), nil)
		if _, _, err := Fetch(r, time.Minute); fmt.Sprint(err) != want {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}
