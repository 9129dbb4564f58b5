package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"hutch/core/api"
)

// bank takes payments. At /safe it honours idempotency keys, and at /plain it charges each time.
type bank struct {
	url string

	mu      sync.Mutex
	charges []string          // the payee of each
	byKey   map[string]string // the answer to each
	tries   int
	then    func(w http.ResponseWriter, r *http.Request) // runs after a charge, before its answer
}

func newBank(b *box) *bank {
	k := &bank{byKey: map[string]string{}}
	k.url = "http://allowed.test:" + serveWith(b.t, "127.0.0.2", false, k.serve)
	return k
}

func (k *bank) serve(w http.ResponseWriter, r *http.Request) {
	var payment struct{ To string }
	if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &payment) != nil {
		http.Error(w, "no such payment", http.StatusBadRequest)
		return
	}
	key := r.Header.Get("Idempotency-Key")
	k.mu.Lock()
	if k.tries++; k.byKey[key] == "" || r.URL.Path == "/plain" {
		k.charges = append(k.charges, payment.To)
		k.byKey[key] = fmt.Sprint("charge ", len(k.charges))
	}
	answer, then := k.byKey[key], k.then
	k.mu.Unlock()
	if then != nil {
		then(w, r)
	}
	fmt.Fprint(w, answer)
}

func (k *bank) charged() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.charges)
}

func (k *bank) after(then func(http.ResponseWriter, *http.Request)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.then = then
}

// stall keeps the next charge's answer back for as long as its caller lives, and tells of that charge.
func (k *bank) stall() <-chan struct{} {
	charged := make(chan struct{})
	k.after(func(_ http.ResponseWriter, r *http.Request) {
		k.after(nil)
		close(charged)
		<-r.Context().Done()
	})
	return charged
}

// addTool declares one of the bank's paths as a tool that costs its input's amount.
func (k *bank) addTool(b *box, name, path string, flags ...string) {
	b.t.Helper()
	b.hutch(append([]string{"tool", "add", name, "--lan", "--url", k.url + path, "--dollars", "amount"}, flags...)...)
}

func pay(tool, to, amount string) string {
	return fmt.Sprintf(`hutch call %s '{"to": "%s", "amount": "%s"}'`, tool, to, amount)
}

// pending waits until n approvals are pending, and returns them, oldest first.
func (b *box) pending(n int) (list []api.Approval) {
	b.t.Helper()
	b.waitFor(fmt.Sprint(n, " approvals"), func() bool { list = decode[[]api.Approval](b, "approvals"); return len(list) == n })
	slices.Reverse(list)
	return list
}

func reasons(a api.Approval) (text string) {
	for _, r := range a.Reasons {
		text += r.Code + " "
	}
	return text
}

// output waits for a task to end, and returns all that it wrote.
func (b *box) output(id string) string {
	b.t.Helper()
	b.try("wait", id)
	r := b.try("logs", id)
	return r.stdout + r.stderr
}
