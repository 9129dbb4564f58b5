package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"hutch/e2e/scripted"
)

type (
	asked  = scripted.Asked
	answer = scripted.Answer
)

// shapes holds the flags of a provider for each.
var shapes = map[string][]string{"messages": {"--api", "anthropic"}, "responses": {"--api", "openai", "--responses"}, "chat": {"--api", "openai"}}

// model is a scripted one, behind a provider that wants key. A thousand of its tokens cost a cent in,
// a tenth of that from the cache, and ten cents out.
type model struct {
	mu     sync.Mutex
	script scripted.Script
	asked  []asked
}

func newModel(b *box, shape string, script scripted.Script) *model {
	b.t.Helper()
	m := &model{script: script}
	m.addTo(b, shape, "https://allowed.test:"+serveWith(b.t, "127.0.0.2", true, scripted.Script(m.answer).ServeHTTP))
	return m
}

func (m *model) addTo(b *box, shape, url string) {
	b.t.Helper()
	// Some agents behave in another way under a name that they know.
	name := map[bool]string{true: "claude-sonnet-5-5", false: "gpt-6-sol"}[shape == "messages"]
	if r := b.feed(key+"\n", append([]string{"provider", "add", shape, "--lan", "--url", url}, shapes[shape]...)...); r.status != 0 {
		b.t.Fatal(r.stderr)
	}
	b.hutch("provider", "price", shape+"/"+name, "--in", "10", "--cached", "1", "--out", "100", "--context", "128000")
}

func (m *model) answer(a asked) answer {
	if a.Header.Get("X-Api-Key") != key && a.Header.Get("Authorization") != "Bearer "+key {
		return answer{Status: http.StatusUnauthorized, Text: "that is not the key"}
	}
	m.mu.Lock()
	m.asked = append(m.asked, a)
	script := m.script
	m.mu.Unlock()
	return script(a)
}

func (m *model) follow(script scripted.Script) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script, m.asked = script, nil
}

func (m *model) requests() []asked {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.asked)
}

// last returns the turns of the last request that are of a kind.
func (m *model) last(kind string) (text string) {
	all := m.requests()
	for _, t := range all[len(all)-1].Turns {
		if t.Kind == kind {
			text += strings.TrimSpace(t.Text) + "\n"
		}
	}
	return text
}

// inTurn gives one answer to each request, and then says that it is done.
func inTurn(answers ...answer) scripted.Script {
	next := make(chan answer, len(answers))
	for _, a := range answers {
		next <- a
	}
	close(next)
	return func(asked) answer {
		if a, more := <-next; more {
			return a
		}
		return answer{Text: "All done."}
	}
}

func shell(command string) answer { return scripted.Call("shell", "command", command) }

// agent starts one, and returns its id.
func (b *box) agent(prompt string, flags ...string) string {
	b.t.Helper()
	return strings.TrimSpace(b.hutch(append([]string{"agent", "-d", prompt}, flags...)...))
}

func (b *box) outcomes(id string) (text string) {
	b.t.Helper()
	b.try("wait", id)
	for _, m := range b.task(id).Conversation {
		text += fmt.Sprint(m.Outcome, " ")
	}
	return strings.TrimSpace(text)
}
