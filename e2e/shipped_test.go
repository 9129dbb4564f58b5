package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"hutch/core/api"
	"hutch/internal/limits"
)

// standIn has a handler answer for every host of the internet's, by way of an upstream proxy.
func (b *box) standIn(handle http.HandlerFunc) {
	secure := serveWith(b.t, "127.0.0.2", true, handle)
	b.Env = []string{"HTTPS_PROXY=http://127.0.0.2:" + serveWith(b.t, "127.0.0.2", false, func(w http.ResponseWriter, _ *http.Request) {
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		if far, err := net.Dial("tcp", "127.0.0.2:"+secure); err == nil {
			fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(far, near); far.Close() }()
			_, _ = io.Copy(near, far)
		}
	})}
	b.crash()
}

func (b *box) enableShipped(name string) {
	b.hutch("app", "install", name)
	b.hutch("app", "enable", name, "--yes")
}

// webAPIs has, of each provider's published description, the fields that the app may use. Each answer has the shape given there.
var webAPIs = map[string]struct{ keyHeader, required, fields, answer string }{
	"GET api.search.brave.com/res/v1/web/search": {
		"X-Subscription-Token", "q", `"q": {"type": "string", "maxLength": 400}, "count": {"pattern": "^([1-9]|1[0-9]|20)$"}, "text_decorations": {"enum": ["true", "false"]}`,
		`{"type": "search", "web": {"results": [{"title": "T", "url": "https://example.com/", "description": TEXT}]}}`,
	},
	"POST api.tavily.com/search": {
		"", "query", `"query": {"type": "string"}, "max_results": {"type": "integer", "minimum": 0, "maximum": 20}`,
		`{"results": [{"title": "T", "url": "https://example.com/", "content": TEXT, "score": 0.8}]}`,
	},
	"POST api.tavily.com/extract": {"", "urls", `"urls": {"type": ["string", "array"]}`, `{"results": [{"url": "u", "raw_content": TEXT}], "failed_results": []}`},
	"POST api.exa.ai/search": {
		"X-Api-Key", "query", `"query": {"type": "string"}, "numResults": {"type": "integer", "minimum": 1, "maximum": 100},
			"contents": {"properties": {"text": {"required": ["maxCharacters"]}}, "additionalProperties": false}`,
		`{"results": [{"title": "T", "url": "https://example.com/", "text": TEXT}]}`,
	},
	"POST api.exa.ai/contents": {"X-Api-Key", "urls", `"urls": {"type": "array"}, "text": {"type": ["boolean", "object"]}`, `{"results": [{"url": "u", "text": TEXT}]}`},
	"POST s.jina.ai/": {
		"", "q", `"q": {"type": "string"}, "num": {"type": "integer"}`, `{"code": 200, "data": [{"title": "T", "url": "https://example.com/", "description": TEXT}]}`,
	},
	"POST r.jina.ai/": {"", "url", `"url": {"type": "string"}`, `{"code": 200, "data": {"title": "T", "content": TEXT}}`},
	"POST api.firecrawl.dev/v2/search": {
		"", "query", `"query": {"type": "string"}, "limit": {"type": "integer", "minimum": 1, "maximum": 100}`,
		`{"success": true, "data": {"web": [{"title": "T", "url": "https://example.com/", "description": TEXT}]}}`,
	},
	"POST api.firecrawl.dev/v2/scrape": {
		"", "url", `"url": {"type": "string"}, "formats": {"type": "array", "items": {"required": ["type"], "properties": {"type": {"const": "markdown"}}}}`,
		`{"success": true, "data": {"markdown": TEXT}}`,
	},
}

func fitsWebAPI(r *http.Request, required, fields string) error {
	var schema jsonschema.Schema
	input := map[string]any{}
	if err := json.Unmarshal(fmt.Appendf(nil, `{"required": [%q], "additionalProperties": false, "properties": {%s}}`, required, fields), &schema); err != nil {
		return err
	}
	for name := range r.URL.Query() {
		input[name] = r.URL.Query().Get(name)
	}
	if r.Method == http.MethodPost && (r.Header.Get("Content-Type") != "application/json" || json.NewDecoder(r.Body).Decode(&input) != nil) {
		return fmt.Errorf("its body is not JSON")
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return err
	}
	return resolved.Validate(input)
}

func TestWebApp(t *testing.T) {
	b := newBox(t)
	var (
		mu    sync.Mutex
		asked []string
		down  string
		text  = "clover"
	)
	hostsAsked := func(then func()) string {
		mu.Lock()
		defer mu.Unlock()
		defer func() { asked = nil; then() }()
		return fmt.Sprint(asked)
	}
	b.standIn(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		described, known := webAPIs[r.Method+" "+r.Host+r.URL.Path]
		given := r.Header.Get(described.keyHeader) + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if err := fitsWebAPI(r, described.required, described.fields); !known || err != nil || !strings.HasPrefix(given, key) || r.Header.Get("Accept") != "application/json" {
			t.Errorf("%s %s%s is not as its service describes: %v", r.Method, r.Host, r.URL, err)
		}
		if asked = append(asked, r.Host); strings.Contains(down, r.Host) {
			http.Error(w, "no such key as "+given[:12], http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, strings.Replace(described.answer, "TEXT", `"`+text+`"`, 1))
	})
	b.enableShipped("web")
	b.refuses("no provider in the setting SEARCH has a key", "app", "test", "web")
	for name, host := range map[string]string{"brave": "api.search.brave.com", "tavily": "api.tavily.com", "exa": "api.exa.ai", "jina": "*.jina.ai", "firecrawl": "api.firecrawl.dev"} {
		equal(t, "storing a key", b.feed(key+name, "vault", "set", strings.ToUpper(name)+"_API_KEY", "--host", host).status, 0)
	}
	contains(t, b.hutch("app", "test", "web"), "by way of brave")
	equal(t, "the calls of a test", hostsAsked(func() {}), "[api.search.brave.com]")
	const page = `{"url": "https://example.com/docs/a"}`
	for _, name := range []string{"brave", "tavily", "exa", "jina", "firecrawl"} {
		b.hutch("app", "set", "web", "SEARCH="+name)
		contains(t, b.hutch(calling("web.search", `{"query": "hay & oats", "count": 3}`)...), "by way of "+name, "<untrusted-web-content-", "T\nhttps://example.com/\nclover")
		if name == "brave" {
			b.refuses("brave is not a choice; give a list, with commas, of: jina", "app", "set", "web", "READ=exa, brave")
		} else {
			b.hutch("app", "set", "web", "READ="+name)
			contains(t, b.hutch(calling("web.read", page, "--allow", "GET example.com/docs/*")...), `truncated="false">`+"\nclover\n")
		}
	}

	b.hutch("app", "set", "web", "SEARCH=exa, brave,tavily", "READ=")
	hostsAsked(func() { down, text = "api.exa.ai api.search.brave.com", strings.Repeat("x", 200_000) })
	found := b.hutch(calling("web.search", `{"query": "hay"}`)...)
	contains(t, found, "by way of tavily", "\n"+xs(limits.WebSnippet)+"\n")
	equal(t, "the order", hostsAsked(func() { down += " api.tavily.com" }), "[api.exa.ai api.search.brave.com api.tavily.com]")
	failed := b.try(calling("web.search", `{"query": "hay"}`)...).stderr
	equal(t, "whether an error has a part of a key", strings.Contains(failed, key[:8]) || strings.Count(failed, "refused the key") != 3, false)
	long := b.hutch(calling("web.read_any", page)...)
	equal(t, "whether a long page is capped, with a flag", len(long) < 101_000 && strings.Contains(long, `truncated="true"`), true)

	hostsAsked(func() {})
	for _, url := range []string{"https://example.com/private", "https://example.com/docs/../private", "https://example.org/docs/a"} {
		b.refuses("example.", calling("web.read", `{"url": "`+url+`"}`, "--allow", "GET example.com/docs/*")...)
	}
	contains(t, b.hutch("show", "last"), "example.org")
	b.refuses("example.com", calling("web.read_any", page, "--deny", "example.com")...)
	b.refuses("only a public", calling("web.read_any", `{"url": "http://me@example.com/"}`)...)
	b.refuses("only a public", calling("web.read", `{"url": "http://nas.home/"}`, "--allow", "lan:nas.home:80")...)
	equal(t, "the calls for those", hostsAsked(func() {}), "[]")
}

// Stripe's own mock holds each request to its OpenAPI description.
func TestPayApp(t *testing.T) {
	b := newBox(t)
	const stripeKey = "sk_test_4f9c1b7e2a6d8035"
	socket := b.dir + "/../stripe"
	mock := exec.Command("stripe-mock", "-http-unix", socket)
	must(t, mock.Start())
	t.Cleanup(func() { _, _ = mock.Process.Kill(), mock.Wait() })
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	b.waitFor("stripe-mock", func() bool { conn, err := dial(t.Context(), "", ""); return err == nil && conn.Close() == nil })
	stripe := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "stripe"})
	stripe.Transport = &http.Transport{DialContext: dial}
	keys := make(chan string, 10)
	b.standIn(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			if keys <- r.Header.Get("Idempotency-Key"); len(keys) == 1 {
				panic(http.ErrAbortHandler)
			}
		}
		stripe.ServeHTTP(w, r)
	})
	b.enableShipped("pay")
	b.refuses("hutch vault set STRIPE_API_KEY", "app", "test", "pay")
	b.feed(stripeKey, "vault", "set", "STRIPE_API_KEY", "--host", "api.stripe.com")
	contains(t, b.hutch("app", "test", "pay"), "in test mode")

	b.refuses("does not fit", calling("pay.send", `{"cents": 1.5, "to": "acct_1", "for": "hay"}`)...)
	id := strings.TrimSpace(b.hutch(calling("pay.send", `{"cents": 42e1, "to": "acct_1Farm", "for": "hay\" to you"}`, "-d", "--budget", "5")...))
	asked := decode[api.Approval](b, "approvals", b.pending(1)[0].ID)
	equal(t, "what the owner is shown", fmt.Sprint(asked.Cost, " ", asked.Payee, ": ", asked.Summary), `$4.20 acct_1Farm: Send 42e1 cents to the Stripe account "acct_1Farm", for "hay\" to you"`)
	equal(t, "payments before the answer", len(keys), 0)
	b.hutch("approve", asked.ID)
	contains(t, b.output(id), "Sent 420 cents to acct_1Farm, as the transfer tr_")
	equal(t, "tries, and what was spent", fmt.Sprint(len(keys), " ", b.task(id).Spent), "2 $4.20")
	first := <-keys
	equal(t, "the key of the second try", <-keys, first)
	contains(t, b.hutch("log", "--json", "--kind", "call.made"), `"id":"`+first+`"`)
}

func TestFindApp(t *testing.T) {
	b := newBox(t)
	b.enableShipped("find")
	b.write("docs/hay.md", "Rabbits are eating clover.", ".env", "CLOVER=hidden", "private/plan", "clover plans", ".git/notes", "clover")
	elsewhere := b.in(newFolder(t))
	elsewhere.write("other", "clover elsewhere")
	find := func(b *box, input string, flags ...string) string {
		return b.hutch(calling("find.search", input, flags...)...)
	}
	const clover = `{"query": "clover", "in": "files"}`
	equal(t, "what another folder has", find(elsewhere, clover), "file other: clover elsewhere\n")
	contains(t, find(b, clover), "private/plan", "docs/hay.md")
	equal(t, "what a task with less finds", find(b, clover, "--hide", "private", "--unhide", ".env"), "file docs/hay.md: Rabbits are eating clover.\n")
	equal(t, "a stem, a prefix and FTS5's own syntax", find(b, `{"query": "eat \"rabb* (", "in": "files"}`), "file docs/hay.md: Rabbits are eating clover.\n")

	b.host(`cp -p docs/hay.md old; sed -i s/clover/carrot/ docs/hay.md; touch -r old docs/hay.md; rm -r old private`)
	equal(t, "after an edit that keeps the size and the time", find(b, clover)+find(b, `{"query": "carrot", "in": "files"}`), "Nothing matches.\nfile docs/hay.md: Rabbits are eating carrot.\n")

	past := b.done("echo par''snip")
	b.done("cat .env", "--unhide", ".env")
	elsewhere.done("echo par''snip")
	narrowed := b.start("echo par''snip; hutch ask On?", "--allow", "example.com")
	b.hutch("revoke", narrowed, "example.com")
	b.hutch("approve", b.pending(1)[0].ID)
	b.hutch("wait", narrowed)
	found := find(b, `{"query": "parsnip"}`)
	equal(t, "past tasks", strings.HasPrefix(found, "task "+past) && strings.Count(found, "\n") == 1, true)
	equal(t, "the output of one that saw more", find(b, `{"query": "hidd*"}`), "Nothing matches.\n")
}
