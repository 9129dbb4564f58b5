package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hutch/core/api"
	"hutch/internal/limits"
)

const (
	pingLimit = 2 * time.Second
	// listLife is how long a list of tools is trusted, since not every server tells of a change.
	listLife = time.Minute
	// usualProtocol is asked for first, since some servers end at the greeting of a later one.
	usualProtocol = "2025-11-25"
)

// run is a server from its start to its end.
type run struct {
	session *mcp.ClientSession
	remote  bool
	meter   Meter
	life    context.Context
	end     context.CancelCauseFunc // with nil, it has done nothing wrong
	ended   chan struct{}
	problem string // set by then

	users int // with these two, under the server's lock
	stale bool
	idle  *time.Timer

	listing  sync.Mutex
	listedAt time.Time
	changed  atomic.Bool

	calls sync.Map // of *call, by key
}

type failure struct{ error }

func (r *run) fail(why error) { r.end(failure{why}) }

// lose ends a run whose session is gone. A remote server is free to forget one.
func (r *run) lose(why error) {
	if r.remote && isLost(why) {
		r.end(nil)
	}
	r.fail(why)
}

var errEnded = errors.New("it has ended")

func isLost(err error) bool {
	return errors.Is(err, mcp.ErrSessionMissing) || errors.Is(err, mcp.ErrConnectionClosed)
}

func (s *Server) start(ctx context.Context) (r *run, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limits.ServerStart, errSilent)
	defer cancel()
	for _, protocol := range []string{usualProtocol, ""} {
		var refused bool
		if r, refused, err = s.connect(ctx, protocol); !refused {
			break
		}
	}
	return r, err
}

func (s *Server) connect(ctx context.Context, protocol string) (_ *run, refused bool, err error) {
	r := &run{ended: make(chan struct{})}
	r.life, r.end = context.WithCancelCause(s.life)
	r.meter.exceeded = r.fail
	r.meter.refill()
	link, err := s.config.Dial(ctx, &r.meter)
	if err != nil {
		r.end(nil)
		s.settle(err.Error(), 0)
		return nil, false, err
	}
	r.remote = link.remote
	sessions := make(chan *mcp.ClientSession, 1)
	s.ending.Go(func() { s.seeOut(r, link, sessions) })
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), errSilent) {
			r.fail(errSilent)
		}
		r.end(nil)
	})()
	err = guarded(func() (err error) {
		if r.session, err = r.client().Connect(r.life, link.Transport, &mcp.ClientSessionOptions{ProtocolVersion: protocol}); err != nil {
			return err
		}
		if has := r.session.InitializeResult().Capabilities; has != nil && has.Logging != nil && s.config.Listed != nil {
			_ = r.session.SetLoggingLevel(r.life, &mcp.SetLoggingLevelParams{Level: "debug"}) // a task that wants less says so to the core
		}
		return nil
	})
	if sessions <- r.session; err != nil {
		if !r.remote && (isLost(err) || errors.Is(err, syscall.EPIPE)) {
			err = errEnded // its last words say why
		}
		r.fail(err)
		<-r.ended
		return nil, isAnswer(err), errors.New(cmp.Or(r.problem, errOff.Error()))
	}
	go func() { r.lose(cmp.Or(r.session.Wait(), errEnded)) }()
	return r, false, nil
}

// isAnswer reports whether the server itself has said no. The SDK gives its own failures codes from -32001 to -32005.
func isAnswer(err error) bool {
	answer, is := errors.AsType[*jsonrpc.Error](err)
	return is && (answer.Code > -32001 || answer.Code < -32005)
}

func (s *Server) seeOut(r *run, link Link, sessions <-chan *mcp.ClientSession) {
	defer close(r.ended)
	started := time.Now()
	s.count(1)
	<-r.life.Done()
	lastWords := link.End()
	if session := <-sessions; session != nil {
		go session.Close() // which may wait for a remote server
	}
	if why, failed := errors.AsType[failure](context.Cause(r.life)); failed {
		r.problem = fmt.Sprintf("%.500s%s", why, lastWords)
	}
	s.settle(r.problem, time.Since(started))
	s.count(-1)
}

func (s *Server) count(runs int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running += runs
}

func (r *run) client() *mcp.Client {
	client := mcp.NewClient(&mcp.Implementation{Name: "hutch", Version: api.Version}, &mcp.ClientOptions{
		Capabilities:           &mcp.ClientCapabilities{Sampling: &mcp.SamplingCapabilities{}, Elicitation: &mcp.ElicitationCapabilities{}},
		MultiRoundTrip:         &mcp.MultiRoundTripOptions{Disabled: true},
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { r.changed.Store(true) },
	})
	client.AddReceivingMiddleware(r.receive)
	return client
}

// answers reports whether the server is alive. The ping has a goroutine since a write to one that does not read never returns.
func (r *run) answers() bool {
	answered := make(chan error, 1)
	go func() { answered <- guarded(func() error { return r.session.Ping(r.life, nil) }) }()
	select {
	case err := <-answered:
		return err == nil || isAnswer(err)
	case <-time.After(pingLimit):
		return false
	}
}

// list has listed judge the server's tools, if they may have changed.
func (r *run) list(ctx context.Context, listed func([]*mcp.Tool) error, anyway bool) error {
	r.listing.Lock()
	defer r.listing.Unlock()
	if changed := r.changed.Swap(false); listed == nil || !changed && !anyway && time.Since(r.listedAt) < listLife {
		return nil
	}
	r.listedAt = time.Time{}
	var all []*mcp.Tool
	err := r.request(ctx, func() error {
		for tool, err := range r.session.Tools(ctx, nil) {
			if all = append(all, tool); err == nil && len(all) > limits.ServerTools {
				err = fmt.Errorf("it has over %d tools; have it offer fewer", limits.ServerTools)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("its tools could not be listed: %w", err)
	}
	if err = listed(all); err == nil {
		r.listedAt = time.Now()
	}
	return err
}

// request returns with do, or when ctx ends or a local server does, whatever do is stuck in.
func (r *run) request(ctx context.Context, do func() error) (err error) {
	r.meter.refill()
	done, ended := make(chan error, 1), r.life.Done()
	if r.remote { // whose other requests may yet be answered
		ended = nil
	}
	go func() { done <- guarded(do) }()
	select {
	case err = <-done:
		if err == nil || isAnswer(err) {
			return err
		}
		if isLost(err) && ctx.Err() == nil {
			r.lose(err)
		}
	case <-ctx.Done():
	case <-ended:
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case r.remote || r.life.Err() == nil:
		return err
	}
	<-r.ended
	return errors.New(cmp.Or(r.problem, errOff.Error()))
}

// List has the server's tools judged now.
func (s *Server) List(ctx context.Context) error {
	list := func(ctx context.Context, r *run) error { return r.list(ctx, s.config.Listed, true) }
	if err := s.use(ctx, list); !isLost(err) {
		return err
	}
	return s.use(ctx, list)
}
