// Package relay is the core's side of an MCP server that it does not trust.
//
// It starts the server when it is needed, ends it when it is idle, and backs off when it
// fails. Whatever the server does, that costs the core a bounded time and memory.
package relay

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/semaphore"

	"hutch/internal/bell"
	"hutch/internal/limits"
)

const (
	// Forever as Config.KeepAlive has a server run whether it is called or not.
	Forever = time.Duration(math.MaxInt64)

	firstBackOff, lastBackOff = 250 * time.Millisecond, 5 * time.Minute
	// shortWait is the most of a back-off that a call waits out.
	shortWait = 4 * time.Second
	// steady is how long a server has to run for its earlier failures to be forgotten.
	steady    = time.Minute
	wholeGate = math.MaxInt32
)

// Link is the way to one run of a server.
type Link struct {
	Transport mcp.Transport
	// remote says that requests are separate, and that each is watched.
	remote bool
	// End returns once nothing of the run is left, with what is known of why it may have failed.
	End func() string
}

// Config says how to reach a server. The zero value is one that is off.
type Config struct {
	// Dial starts it. All that the server sends must be read through the meter.
	Dial func(context.Context, *Meter) (Link, error)
	// KeepAlive is how long it runs after its last call. With 0, each call has a run of its own.
	KeepAlive time.Duration
	Timeout   time.Duration
	// Listed, if it is set, is given the server's tools before a call, whenever they may have changed.
	Listed func([]*mcp.Tool) error
}

// Server is one server, over any number of runs.
type Server struct {
	gate     *semaphore.Weighted // of which each call holds a part, and Set the whole
	config   Config
	life     context.Context
	starting chan struct{}
	turns    chan struct{} // of calls that each have a run
	ending   sync.WaitGroup

	mu        sync.Mutex
	abort     context.CancelFunc // of life
	current   *run
	running   int
	failures  int
	notBefore time.Time
	problem   string
}

// New returns a server that is off.
func New() *Server {
	s := &Server{gate: semaphore.NewWeighted(wholeGate), starting: make(chan struct{}, 1), turns: make(chan struct{}, limits.ServerRuns)}
	s.life, s.abort = context.WithCancel(context.Background())
	return s
}

// Set waits for the calls under way and ends the server, and calls then before any more are made.
// What that returns is how it runs from then on.
func (s *Server) Set(then func() Config) {
	_ = s.gate.Acquire(context.Background(), wholeGate) // that context never ends
	defer s.gate.Release(wholeGate)
	s.Abort()
	s.ending.Wait()
	s.config = then()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.life, s.abort = context.WithCancel(context.Background())
	s.current, s.failures, s.notBefore, s.problem = nil, 0, time.Time{}, ""
	if s.config.KeepAlive == Forever {
		go s.keepUp(s.life)
	}
}

// Stop cuts off the calls under way, and returns when the server is off.
func (s *Server) Stop() {
	s.Abort()
	s.Set(func() Config { return Config{} })
}

// Renew ends a server once it has no call under way. The next starts it again.
func (s *Server) Renew() {
	s.Forgive()
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.current; r != nil {
		if r.stale = true; r.users == 0 {
			r.end(nil)
		}
	}
}

// Forgive ends any back-off.
func (s *Server) Forgive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures, s.notBefore = 0, time.Time{}
}

// Abort cuts off the calls under way, and refuses more until the next Set.
func (s *Server) Abort() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.abort()
}

// State reports whether the server runs, and why it last failed, unless it has done well since.
func (s *Server) State() (running bool, problem string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running > 0, s.problem
}

func (s *Server) keepUp(life context.Context) {
	for life.Err() == nil {
		var up *run
		if s.use(life, func(_ context.Context, r *run) error { up = r; return nil }) == nil {
			<-up.ended
		}
		s.mu.Lock()
		wait := max(time.Until(s.notBefore), firstBackOff)
		s.mu.Unlock()
		bell.Sleep(life, wait) // the loop looks
	}
}

func take(ctx context.Context, turns chan<- struct{}) error {
	if ctx.Err() == nil {
		select {
		case turns <- struct{}{}:
			return nil
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

var errOff = errors.New("it is disabled, or has been removed")

// use calls do with a run of the server.
func (s *Server) use(ctx context.Context, do func(context.Context, *run) error) (err error) {
	if err := s.gate.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.gate.Release(1)
	if s.config.Dial == nil || s.life.Err() != nil {
		return errOff
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(errOff) })()
	if s.config.KeepAlive == 0 {
		if err := take(ctx, s.turns); err != nil {
			return err
		}
		defer func() { <-s.turns }()
	}
	r, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer s.release(r)
	ctx, stop := context.WithTimeoutCause(ctx, s.config.Timeout, fmt.Errorf("%w within %s", errSilent, s.config.Timeout))
	defer stop()
	defer func() {
		if errors.Is(context.Cause(ctx), errSilent) && !r.answers() {
			r.fail(context.Cause(ctx))
		}
	}()
	return guarded(func() error { return do(ctx, r) })
}

var errSilent = errors.New("it did not answer")

// guarded keeps a panic over what a server has sent, which the SDK does not catch, from the core.
func guarded(do func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("its answer could not be read: %v", p)
		}
	}()
	return do()
}

func (s *Server) acquire(ctx context.Context) (*run, error) {
	if s.config.KeepAlive > 0 {
		if err := take(ctx, s.starting); err != nil {
			return nil, err
		}
		defer func() { <-s.starting }()
	}
	s.mu.Lock()
	last := s.current
	if last != nil && last.life.Err() == nil {
		defer s.mu.Unlock()
		last.users++
		return last, nil
	}
	s.mu.Unlock()
	if last != nil {
		<-last.ended // two runs never share a server's storage
	}
	s.mu.Lock()
	wait, problem := time.Until(s.notBefore), s.problem
	s.mu.Unlock()
	if wait > shortWait {
		return nil, fmt.Errorf("it keeps failing, and is not started again for %s: %s", wait.Round(time.Second), problem)
	}
	if !bell.Sleep(ctx, wait) {
		return nil, context.Cause(ctx)
	}
	r, err := s.start(ctx)
	if err != nil {
		return nil, fmt.Errorf("it did not start: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.users++; s.config.KeepAlive > 0 {
		s.current = r
	}
	return r, nil
}

func (s *Server) release(r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.users--
	switch keep := s.config.KeepAlive; {
	case r.users > 0:
	case r.stale:
		r.end(nil)
	case keep == Forever:
	case r.idle != nil:
		r.idle.Reset(keep)
	default:
		r.idle = time.AfterFunc(keep, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if r.users == 0 {
				r.end(nil)
			}
		})
	}
}

// settle notes how a run has ended.
func (s *Server) settle(problem string, lasted time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.problem = problem; problem == "" || lasted > steady {
		s.failures = 0
	}
	if problem != "" {
		s.notBefore = time.Now().Add(min(firstBackOff<<min(s.failures, 20), lastBackOff))
		s.failures++
	}
}
