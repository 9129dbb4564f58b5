package gateway

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"hutch/internal/limits"
)

var screenCases = []struct {
	shape           Shape
	fields, refusal string
}{
	{Messages, `"max_tokens": 5, "tools": [{"name": "fetch", "input_schema": {"properties": {"url": "x"}}}, {"type": "bash_20250124"}]`, ""},
	{Messages, `"messages": [{"content": [{"type": "tool_use", "input": {"url": "https://a.test"}}, {"type": "text", "text": "https://a.test"}]}]`, ""},
	{Messages, `"tools": [{"type": "web_fetch_20250910"}]`, "a web_fetch"},
	{Messages, `"tools": [{"type": "code_execution_20250825"}]`, "a code_execution"},
	{Messages, `"mcp_servers": []`, "the field mcp_servers"},
	{Messages, `"container": "c"`, "the field container"},
	{Messages, `"messages": [{"content": [{"type": "tool_result", "content": [{"source": {"type": "url", "url": "https://a.test"}}]}]}]`, "the field url"},
	{Messages, `"messages": [{"content": [{"source": {"file_id": "f"}}]}]`, "the field file_id"},
	{Messages, `"speed": "fast"`, "changes the price"},
	{Responses, `"input": [{"content": [{"image_url": "data:image/png;base64,AA=="}]}], "previous_response_id": null`, ""},
	{Responses, `"previous_response_id": "r"`, "previous_response_id"},
	{Responses, `"input": [{"type": "item_reference", "id": "i"}]`, "item_reference"},
	{Responses, `"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]`, "a mcp"},
	{Responses, `"tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]`, "a web_search"},
	{Responses, `"input": [{"content": [{"file_url": "https://a.test"}]}]`, "the field file_url"},
	{Responses, `"background": true`, "changes the price"},
	{Chat, `"messages": [{"content": [{"image_url": {"url": "https://a.test"}}]}]`, "the field url"},
	{Chat, `"n": 8`, "changes the price"},
	{Chat, `"stream": "true"`, "not true or false"},
	{Chat, `"Model": "dearer"`, "twice"},
	{Chat, `"\u006dodel": "dearer"`, "twice"},
	{Chat, `"tools": [{"type": "function", "TYPE": "web_search"}]`, "twice"},
	{Chat, `"stream_options": {"include_usage": true, "include_usage": false}`, "twice"},
	{Chat, `"messages": ` + strings.Repeat("[", 40) + strings.Repeat("]", 40), "too deeply"},
	{Chat, `"messages": [`, "not a JSON object"},
}

func TestScreen(t *testing.T) {
	for _, c := range screenCases {
		_, err := screen([]byte(`{"model": "m", `+c.fields+`}`), c.shape, "m", false)
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: got %v, want %q", c.fields, err, c.refusal)
		}
	}
}

func TestProviderToolsChangeNeitherModelNorPrice(t *testing.T) {
	for body, passes := range map[string]bool{
		`{"model": "m", "tools": [{"type": "web_search"}]}`: true, `{"model": "other"}`: false, `{"model": "m", "service_tier": "priority"}`: false, `{}`: false,
	} {
		if _, err := screen([]byte(body), Responses, "m", true); (err == nil) != passes {
			t.Errorf("%s: %v", body, err)
		}
	}
}

// Whatever passes means the same to another parser.
func FuzzScreen(f *testing.F) {
	for _, c := range screenCases {
		f.Add(`{"model": "m", ` + c.fields + `}`)
	}
	f.Fuzz(func(t *testing.T, body string) {
		s, err := screen([]byte(body), Chat, "m", false)
		if err != nil {
			return
		}
		var read struct {
			Model  string
			Stream bool
		}
		if err := json.Unmarshal([]byte(body), &read); err != nil || read.Model != "m" || read.Stream != s.stream || s.maxOutput < 0 || s.maxOutput > limits.ModelOutput {
			t.Errorf("it passed as %+v, and reads as %+v (%v)", s, read, err)
		}
	})
}

// A local server takes a limit of -1 or 0 for none, and may heed either of two.
func TestOutputIsUnlimitedUnlessEveryLimitHolds(t *testing.T) {
	for fields, want := range map[string]int64{
		`"max_tokens": 7`: 7, `"max_tokens": 7, "max_completion_tokens": 9`: 9, `"max_tokens": 1e30`: limits.ModelOutput,
		`"max_tokens": -1, "max_completion_tokens": 1`: limits.ModelOutput, `"max_tokens": "1"`: limits.ModelOutput,
	} {
		if s, err := screen([]byte(`{"model": "m", `+fields+`}`), Chat, "m", false); err != nil || s.maxOutput != want {
			t.Errorf("%s: got %d (%v), want %d", fields, s.maxOutput, err, want)
		}
	}
}
