package gateway

import (
	"bytes"
	"slices"

	"github.com/tidwall/gjson"

	"hutch/internal/limits"
)

// bytesPerToken is for estimates: what English and code come to, or a little less.
const bytesPerToken = 4

// maxCount is above any real count, and keeps a cost from overflowing.
const maxCount = 1 << 30

// Usage is what one request used. No token is in two of its counts.
type Usage struct {
	Input, Cached, Written, WrittenLong, Output int64 // the last cache writes last an hour
	Searches                                    int64
	Estimated                                   bool // the provider never gave its final count
}

// meter reads usage from a reply as it passes.
type meter struct {
	shape   Shape
	events  bool
	pending []byte // of a line or, without events, of the whole reply
	written int64  // tokens, by estimate
	final   bool
	usage   Usage
}

func (m *meter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if len(m.pending) < limits.ModelBytes {
			m.pending = append(m.pending, piece...)
		}
		if m.events && piece[len(piece)-1] == '\n' {
			m.read()
		}
	}
	return len(p), nil
}

func (m *meter) read() {
	data := bytes.TrimPrefix(m.pending, []byte("data:"))
	if m.pending = m.pending[:0]; !m.events {
		m.written = int64(len(data)) / bytesPerToken
	} else if n := textBytes("", gjson.GetBytes(data, "[delta,choices.0.delta]")); n > 0 {
		m.written += max(n/bytesPerToken, 1)
	}
	if !bytes.Contains(data, []byte(`"usage"`)) {
		return
	}
	reply := gjson.ParseBytes(data)
	for _, path := range []string{"response", "message"} { // which some events wrap it in
		if inner := reply.Get(path); inner.IsObject() {
			reply = inner
		}
	}
	if usage := reply.Get("usage"); usage.IsObject() {
		m.take(usage, reply, gjson.GetBytes(data, "type").Str != "message_start")
	}
}

// textBytes counts what a model has written in a part of an event.
func textBytes(name string, part gjson.Result) (n int64) {
	if part.Type == gjson.JSON {
		part.ForEach(func(key, value gjson.Result) bool { n += textBytes(key.Str, value); return true })
	} else if !slices.Contains([]string{"type", "role", "id", "signature", "stop_reason"}, name) {
		n = int64(len(part.Str))
	}
	return n
}

func (m *meter) take(usage, reply gjson.Result, final bool) {
	count := func(path string) int64 { return min(max(usage.Get(path).Int(), 0), maxCount) }
	var u Usage
	output := "output_tokens"
	switch m.shape {
	case Messages:
		u = Usage{Input: count("input_tokens"), Cached: count("cache_read_input_tokens"), Searches: count("server_tool_use.web_search_requests")}
		u.WrittenLong = max(m.usage.WrittenLong, count("cache_creation.ephemeral_1h_input_tokens"))
		u.Written = count("cache_creation_input_tokens") - u.WrittenLong
	case Responses:
		u = Usage{Cached: count("input_tokens_details.cached_tokens"), Written: count("input_tokens_details.cache_write_tokens")}
		u.Input, u.Searches = count("input_tokens")-u.Cached-u.Written, int64(len(reply.Get(`output.#(type=="web_search_call")#`).Array()))
	case Chat:
		u = Usage{Cached: count("prompt_tokens_details.cached_tokens"), Written: count("prompt_tokens_details.cache_write_tokens")}
		u.Input, output = count("prompt_tokens")-u.Cached-u.Written, "completion_tokens"
	}
	u.Output = count(output)
	for _, usage = range usage.Get(`iterations.#(type=="compaction")#`).Array() { // these are in no other count
		u.Input, u.Output = u.Input+count("input_tokens"), u.Output+count("output_tokens")
		u.Cached, u.Written = u.Cached+count("cache_read_input_tokens"), u.Written+count("cache_creation_input_tokens")
	}
	// Counts are running totals, and a later event may leave some out.
	was := m.usage
	m.usage = Usage{
		Input: max(was.Input, u.Input), Cached: max(was.Cached, u.Cached), Written: max(was.Written, u.Written),
		WrittenLong: u.WrittenLong, Output: max(was.Output, u.Output), Searches: max(was.Searches, u.Searches),
	}
	m.final = m.final || final && u.Output > 0
}

// result returns the usage, and estimates from sizes what the provider has not told.
func (m *meter) result(r Request) Usage {
	m.read()
	u := m.usage
	if u.Estimated = !m.final; u.Estimated {
		u.Output = max(u.Output, min(m.written, r.MaxOutput))
	}
	if u.Input+u.Cached+u.Written+u.WrittenLong == 0 {
		u.Input, u.Estimated = r.Likely().Input, true
	}
	return u
}
