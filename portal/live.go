package portal

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hutch/core"
	"hutch/core/web"
)

const (
	// pace is the least time between two messages of a stream.
	pace = 100 * time.Millisecond
	// heartbeat keeps proxies from closing a quiet stream, and finds a browser that has gone.
	heartbeat = 25 * time.Second
)

// live is a page's one stream. It says when the log has grown past the page's mark, and carries a task's output.
func (p portal) live(w http.ResponseWriter, r *http.Request) {
	who, err := web.Caller(r.Context())
	if err != nil {
		web.Refuse(w, err)
		return
	}
	var (
		sources       sync.WaitGroup
		ctx, cancel   = context.WithCancel(r.Context())
		only, task    = r.FormValue("only"), r.FormValue("output")
		mark          = p.Ledger.Mark()
		news          = make(chan struct{}, 1)
		changed, over atomic.Bool
		output        tail
	)
	defer sources.Wait()
	defer cancel()
	defer context.AfterFunc(p.closing, cancel)()
	tell := func() {
		select {
		case news <- struct{}{}:
		default:
		}
	}
	changed.Store(r.FormValue("mark") != fmt.Sprint(mark))
	sources.Go(func() {
		defer cancel()
		for e, err := range p.Ledger.Follow(ctx, mark) {
			if err != nil || only == "" || e.Task == only || strings.HasPrefix(e.Kind, "approval.") || strings.HasPrefix(e.Kind, "box.") {
				changed.Store(true)
				tell()
			}
		}
	})
	if task != "" {
		sources.Go(func() {
			take := printed(func(data []byte) error { output.add(data); tell(); return ctx.Err() })
			_ = p.Tasks.Output(ctx, who, task, core.OutputQuery{Follow: true}, take, func() error { tell(); return nil }) // its page says what is wrong
			over.Store(true)
			tell()
		})
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	control := http.NewResponseController(w)
	for first, message := true, "retry: 1000\n\n"; ; message = ":\n\n" {
		if changed.Swap(false) {
			message += "event: changed\ndata:\n\n"
		}
		if text, skipped := output.take(over.Load()); text != "" {
			data, _ := json.Marshal(map[string]any{"text": text, "fresh": first || skipped, "skipped": skipped}) // it is plain data
			message, first = message+"event: output\ndata: "+string(data)+"\n\n", false
		}
		_ = control.SetWriteDeadline(time.Now().Add(heartbeat)) // every connection has one
		if _, err := fmt.Fprint(w, message); err != nil || control.Flush() != nil {
			return
		}
		_ = control.SetWriteDeadline(time.Time{})
		due := time.After(pace)
		select {
		case <-news:
		case <-time.After(heartbeat):
		case <-ctx.Done():
			return
		}
		select {
		case <-due:
		case <-ctx.Done():
			return
		}
	}
}
