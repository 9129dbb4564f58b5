package proxy

import (
	"maps"
	"slices"
	"sync"
)

type watch struct {
	still func(*Grants) bool
	end   func()
}

// watches are the connections and requests under way.
type watches struct {
	mu     sync.Mutex
	all    map[*watch]struct{}
	closed bool
}

func (ws *watches) add(w *watch) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.all == nil {
		ws.all = map[*watch]struct{}{}
	}
	ws.all[w] = struct{}{}
	return !ws.closed
}

func (ws *watches) remove(w *watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.all, w)
}

// review ends what the grants do not allow, which without any is everything.
func (ws *watches) review(grants *Grants) {
	ws.mu.Lock()
	all := slices.Collect(maps.Keys(ws.all))
	ws.mu.Unlock()
	for _, w := range all {
		if grants == nil || !w.still(grants) {
			w.end()
		}
	}
}

func (ws *watches) close() {
	ws.mu.Lock()
	ws.closed = true
	ws.mu.Unlock()
	ws.review(nil)
}
