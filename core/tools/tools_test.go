package tools

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"hutch/core/api"
	"hutch/internal/limits"
)

func payment(t testing.TB) *Tool {
	schema := json.RawMessage(`{"type": "object", "properties": {"to": {"type": "string"}}}`)
	tool, err := New(api.Tool{ID: "pay", Schema: schema, Cost: 5, CostField: "cents", CostUnit: api.Dollar / 100}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return tool
}

func TestWhatIsPricedIsWhatIsSent(t *testing.T) {
	for input, want := range map[string]string{
		`{"to": "<a>", "cents": 150}`:                            `{"cents":150,"to":"<a>"} $1.500005`,
		`{"cents": 99999, "cents": "1"}`:                         `{"cents":"1"} $0.010005`,
		"\ufeff" + `{"c\u0065nts":1e2,"n":12345678901234567890}`: `{"cents":1e2,"n":12345678901234567890} $1.000005`,
	} {
		if normal, cost, err := payment(t).Check([]byte(input)); string(normal)+" "+cost.String() != want || err != nil {
			t.Errorf("%s became %s for %s (%v)", input, normal, cost, err)
		}
	}
	for _, input := range []string{``, `[]`, `{"cents": -1}`, `{"cents": 1, "Cents": 900}`, `{"cents": 1, "centſ": 900}`, `{"cents": [1]}`, `{"cents": 1} {}`, `{"cents": 1, "to": 2}`} {
		if normal, _, err := payment(t).Check([]byte(input)); err == nil {
			t.Errorf("%s was taken as %s", input, normal)
		}
	}
}

func TestSilentToolIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service := httptest.NewTestServer(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
		began := time.Now()
		out := Post("http://a.test", service.Client().Transport, func() (string, error) { return "", nil })(t.Context(), Call{})
		if out.Effect != Unknown || time.Since(began) != limits.CallTimeout {
			t.Errorf("after %v: %+v", time.Since(began), out)
		}
	})
}

func FuzzNormalInputIsAFixedPoint(f *testing.F) {
	f.Add([]byte(`{"cents": 1.50, "to": "\ud800", "x": [null, {"b": 1, "a": 2}]}`))
	tool := payment(f)
	f.Fuzz(func(t *testing.T, input []byte) {
		if normal, cost, err := tool.Check(input); err == nil {
			if again, costAgain, err := tool.Check(normal); string(again) != string(normal) || cost != costAgain || err != nil {
				t.Errorf("%q became %q and then %q (%v)", input, normal, again, err)
			}
		}
	})
}
