package endpoint

import (
	"context"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// progressEvery keeps clients waiting, most of which give up on a call that is silent for a minute.
const progressEvery = 10 * time.Second

// progress tells a client that has asked for it how its call is going.
type progress struct {
	req *mcp.CallToolRequest

	mu   sync.Mutex
	last mcp.ProgressNotificationParams
}

// report drops what would go backwards, which MCP forbids.
func (p *progress) report(ctx context.Context, now mcp.ProgressNotificationParams) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.ProgressToken = p.req.Params.GetProgressToken(); now.ProgressToken == nil || p.last.ProgressToken != nil && now.Progress <= p.last.Progress {
		return nil
	}
	p.last = now
	return p.req.Session.NotifyProgress(ctx, &now)
}

// keepAlive says that the call is alive, until stop, in steps so small that the tool's own are still ahead.
func (p *progress) keepAlive(ctx context.Context) (stop func()) {
	if p.req.Params.GetProgressToken() == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for tick := time.Tick(progressEvery); ; {
			select {
			case <-tick:
				p.mu.Lock()
				next := mcp.ProgressNotificationParams{Progress: p.last.Progress + 0.001, Total: p.last.Total, Message: "waiting"}
				p.mu.Unlock()
				_ = p.report(ctx, next) // it may be gone
			case <-ctx.Done():
				return
			}
		}
	})
	return func() { cancel(); reporting.Wait() }
}
