package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"hutch/apps/kit"
	"hutch/internal/limits"
)

// patience is for one provider, so that all of them fit in the manifest's timeout.
const patience = 45 * time.Second

type object = map[string]any

// request is one to a provider. Without a body it is a GET.
type request struct {
	url    string
	body   object
	header http.Header
}

type provider struct {
	keyHeader string // if the key is no bearer token
	search    func(query string, count int) request
	// hits is where its results are in an answer, and snippet the field of each that has its text.
	hits, snippet string
	read          func(url string) request
	page          string // where the text is
}

var providers = map[string]provider{
	"brave": {
		keyHeader: "X-Subscription-Token", hits: "web.results", snippet: "description",
		search: func(query string, count int) request {
			asked := url.Values{"q": {query}, "count": {fmt.Sprint(count)}, "text_decorations": {"false"}}
			return request{url: "https://api.search.brave.com/res/v1/web/search?" + asked.Encode()}
		},
	},
	"tavily": {
		hits: "results", snippet: "content", page: "results.0.raw_content",
		search: func(query string, count int) request {
			return request{url: "https://api.tavily.com/search", body: object{"query": query, "max_results": count}}
		},
		read: func(url string) request {
			return request{url: "https://api.tavily.com/extract", body: object{"urls": []string{url}}}
		},
	},
	"exa": {
		keyHeader: "X-Api-Key", hits: "results", snippet: "text", page: "results.0.text",
		search: func(query string, count int) request {
			return request{url: "https://api.exa.ai/search", body: object{"query": query, "numResults": count, "contents": object{"text": object{"maxCharacters": limits.WebSnippet}}}}
		},
		read: func(url string) request {
			return request{url: "https://api.exa.ai/contents", body: object{"urls": []string{url}, "text": true}}
		},
	},
	"jina": {
		hits: "data", snippet: "description", page: "data.content",
		search: func(query string, count int) request {
			return request{url: "https://s.jina.ai/", body: object{"q": query, "num": count}, header: http.Header{"X-Respond-With": {"no-content"}}}
		},
		read: func(url string) request { return request{url: "https://r.jina.ai/", body: object{"url": url}} },
	},
	"firecrawl": {
		hits: "data.web", snippet: "description", page: "data.markdown",
		search: func(query string, count int) request {
			return request{url: "https://api.firecrawl.dev/v2/search", body: object{"query": query, "limit": count}}
		},
		read: func(url string) request {
			return request{url: "https://api.firecrawl.dev/v2/scrape", body: object{"url": url, "formats": []object{{"type": "markdown"}}}}
		},
	},
}

func keyOf(name string) string { return os.Getenv(strings.ToUpper(name) + "_API_KEY") }

// ask fails with only a status, since a provider's own words can quote a part of its key.
func ask(ctx context.Context, name string, asked request) (gjson.Result, error) {
	method, body := http.MethodGet, []byte(nil)
	if asked.body != nil {
		method = http.MethodPost
		body, _ = json.Marshal(asked.body) // it is plain data
	}
	r, err := http.NewRequestWithContext(ctx, method, asked.url, bytes.NewReader(body))
	if err != nil {
		return gjson.Result{}, err
	}
	if asked.header != nil {
		r.Header = asked.header
	}
	if r.Header.Set("Accept", "application/json"); body != nil {
		r.Header.Set("Content-Type", "application/json")
	}
	if header := providers[name].keyHeader; header != "" {
		r.Header.Set(header, keyOf(name))
	} else {
		r.Header.Set("Authorization", "Bearer "+keyOf(name))
	}
	switch status, answer, err := kit.Fetch(r, patience); {
	case err != nil:
		return gjson.Result{}, fmt.Errorf("it could not be reached: %w", err)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return gjson.Result{}, fmt.Errorf("it refused the key, with status %d; check the key, and that it is stored for %s", status, r.URL.Host)
	case status != http.StatusOK || !json.Valid(answer):
		return gjson.Result{}, fmt.Errorf("it gave no results, with status %d", status)
	default:
		return gjson.ParseBytes(answer), nil
	}
}
