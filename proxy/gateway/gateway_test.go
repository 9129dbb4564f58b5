package gateway

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"hutch/internal/limits"
)

func TestSilentProviderIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := httptest.NewTestServer(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
		g := Gateway{
			Life: t.Context(),
			Route: func() (Route, error) {
				return Route{Base: "http://a.test", Model: "m", Transport: provider.Client().Transport}, nil
			},
			Admit: func(context.Context, Request) (func(Usage), error) { return func(Usage) {}, nil },
		}
		w, began := httptest.NewRecorder(), time.Now()
		g.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodPost, string(Chat), strings.NewReader(`{"model": "m"}`)))
		if w.Code != http.StatusBadGateway || time.Since(began) != limits.ModelTimeout {
			t.Errorf("after %v: %d %s", time.Since(began), w.Code, w.Body)
		}
	})
}

func TestRequestIsNestedOnlySoDeeply(t *testing.T) {
	for _, n := range []int{limits.ModelNesting, limits.ModelNesting + 1} {
		_, err := screen([]byte(`{"model": "m", "messages": `+strings.Repeat("[", n)+"0"+strings.Repeat("]", n)+"}"), Chat, "m", false)
		if (err != nil) != (n > limits.ModelNesting) {
			t.Errorf("at a depth of %d: %v", n, err)
		}
	}
}
