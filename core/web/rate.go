package web

import (
	"maps"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"hutch/internal/limits"
)

// buckets limits a rate for each of many keys.
type buckets struct {
	perSecond rate.Limit
	burst     int

	mu    sync.Mutex
	byKey map[string]*rate.Limiter
	swept time.Time
}

func newBuckets(perSecond float64, burst int) *buckets {
	return &buckets{perSecond: rate.Limit(perSecond), burst: burst, byKey: map[string]*rate.Limiter{}}
}

func (b *buckets) of(key string) *rate.Limiter {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.swept) > time.Minute {
		b.swept = time.Now()
		maps.DeleteFunc(b.byKey, func(_ string, l *rate.Limiter) bool { return l.Tokens() >= float64(b.burst) })
	}
	if b.byKey[key] == nil && len(b.byKey) >= limits.RatedAddresses {
		key = ""
	}
	if b.byKey[key] == nil {
		b.byKey[key] = rate.NewLimiter(b.perSecond, b.burst)
	}
	return b.byKey[key]
}

func (b *buckets) allow(key string) bool { return b.of(key).Allow() }

func (b *buckets) refund(key string) { b.of(key).AllowN(time.Now(), -1) }

// network returns the key of an address, which is the same for all that one sender is likely to have.
func network(address string) string {
	addr, err := netip.ParseAddr(address)
	switch addr = addr.Unmap(); {
	case err != nil || addr.IsLoopback():
		return "this machine"
	case addr.Is6():
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return addr.String()
}
