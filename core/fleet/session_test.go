package fleet

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"hutch/internal/limits"
)

// lossy loses requests and answers, and delivers some requests twice, the second time late.
func lossy(seed uint64, to *atomic.Pointer[Session]) carrier {
	var mu sync.Mutex
	r := rand.New(rand.NewPCG(seed, 0))
	return func(ctx context.Context, request []byte) ([]byte, error) {
		mu.Lock()
		fate, delay := r.IntN(10), time.Duration(r.IntN(30))*time.Millisecond
		mu.Unlock()
		request, answers := bytes.Clone(request), make(chan string, 1)
		if fate == 0 {
			time.AfterFunc(delay, func() { to.Load().receive(request, func(string) {}) })
		}
		if fate != 1 {
			to.Load().receive(request, func(text string) {
				if fate != 2 {
					answers <- text
				}
			})
		}
		select {
		case text := <-answers:
			return []byte(text), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func TestCallsArriveOnceAndWholeOverALinkThatLosesMessages(t *testing.T) {
	var (
		hub, worker atomic.Pointer[Session]
		served      atomic.Int64
		calls       sync.WaitGroup
	)
	const lease, n = time.Second, 40
	echo := Handle(func(_ *http.Request, in []byte, out *Answer) error { served.Add(1); return out.Send(in) })
	id := newID()
	hub.Store(newSession(id, 'h', lease, lossy(1, &worker), echo))
	worker.Store(newSession(id, 'w', lease, lossy(2, &hub), echo))
	for i := range n {
		calls.Go(func() {
			sent := make([]byte, i*i*i*10)
			_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(sent) // it does not fail
			got, err := []*Session{hub.Load(), worker.Load()}[i%2].Call[[]byte](t.Context(), "/", sent)
			if err != nil || !bytes.Equal(got, sent) {
				t.Errorf("call %d came back with %d of %d bytes: %v", i, len(got), len(sent), err)
			}
		})
	}
	calls.Wait()
	open := func(s *Session) int { s.mu.Lock(); defer s.mu.Unlock(); return s.open }
	for deadline := time.Now().Add(30 * time.Second); open(hub.Load())+open(worker.Load()) > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("connections are left open")
		}
	}
	if served.Load() != n {
		t.Errorf("%d calls were served %d times", n, served.Load())
	}
	worker.Load().end()
	if _, err := worker.Load().Call[[]byte](t.Context(), "/", nil); !errors.Is(err, ErrCut) {
		t.Errorf("a call in a session that has ended: %v", err)
	}
	hub.Load().end()
}

// No segment and no ticket makes either side panic.
func TestSessionHasOnlySoManyConnections(t *testing.T) {
	s := newSession(newID(), 'h', time.Minute, func(ctx context.Context, _ []byte) ([]byte, error) { <-ctx.Done(); return nil, ctx.Err() }, http.NotFoundHandler())
	defer s.end()
	for n := range limits.BoxConnections + 1 {
		conn, err := s.dial()
		if (err == nil) != (n < limits.BoxConnections) {
			t.Fatalf("connection %d: %v", n+1, err)
		} else if err == nil {
			defer conn.Close()
		}
	}
}

func FuzzSegmentsAndTickets(f *testing.F) {
	s := newSession("0123456789ab", 'h', time.Second, func(context.Context, []byte) ([]byte, error) { return []byte(gone), nil }, http.NotFoundHandler())
	defer s.end()
	keys, err := NewKeys([]string{"nats.test"}, time.Minute)
	ticket, _, inviteErr := keys.Invite("hub", "big", "id")
	if err = errors.Join(err, inviteErr); err != nil {
		f.Fatal(err)
	}
	f.Add([]byte("0123456789abw123456789ab\x00\x00\x00\x00\x00\x00\x00\x00\x00GET / HTTP/1.0\r\n\r\n"))
	f.Add([]byte(Pack(ticket)))
	f.Fuzz(func(t *testing.T, data []byte) {
		s.receive(data, func(string) {})
		if read, err := ReadTicket(string(data)); err == nil {
			if again, err := ReadTicket("\ufeff'" + Pack(read) + "'\r\n"); err != nil || Pack(again) != Pack(read) {
				t.Errorf("%+v came back as %+v: %v", read, again, err)
			}
		}
	})
}
