package gateway

import (
	"strings"
	"testing"
)

var usageCases = []struct {
	shape Shape
	reply string
	want  Usage
}{
	{Messages, `{"usage": {"input_tokens": 1, "cache_read_input_tokens": 2, "cache_creation_input_tokens": 7, "cache_creation": {"ephemeral_1h_input_tokens": 4},
		"output_tokens": 5, "server_tool_use": {"web_search_requests": 6}}}`, Usage{1, 2, 3, 4, 5, 6, false}},
	{Messages, "event: message_start\r\n" + `data: {"type": "message_start", "message": {"usage": {"input_tokens": 9, "cache_read_input_tokens": 2, "output_tokens": 1}}}` +
		"\r\n\r\n" + `data:{"type": "message_delta", "usage": {"input_tokens": null, "output_tokens": 30}}`, Usage{Input: 9, Cached: 2, Output: 30}},
	{Messages, `{"usage": {"input_tokens": 1, "output_tokens": 2, "iterations": [{"type": "compaction", "input_tokens": 100, "output_tokens": 20}, {"type": "message", "input_tokens": 1}]}}`,
		Usage{Input: 101, Output: 22}},
	{Messages, `data: {"type": "message_start", "message": {"usage": {"input_tokens": 9, "output_tokens": 1}}}` + "\n\n" + strings.Repeat(`data: {"delta": {"type": "text_delta", "text": "12345678"}}`+"\n\n", 10),
		Usage{Input: 9, Output: 20, Estimated: true}},
	{Chat, strings.Repeat(`data: {"id": "chatcmpl-1", "choices": [{"delta": {"role": "assistant", "content": "a"}}]}`+"\n\n", 30), Usage{Input: 100, Output: 30, Estimated: true}},
	{Responses, strings.Repeat(`data: {"delta": "word"}`+"\n\n", 100), Usage{Input: 100, Output: 50, Estimated: true}},
	{Responses, `data: {"response": {"usage": null}}` + "\n\n" + `data: {"response": {"output": [{"type": "web_search_call"}], ` +
		`"usage": {"input_tokens": 10, "input_tokens_details": {"cached_tokens": 6}, "output_tokens": 3}}}` + "\n\n", Usage{Input: 4, Cached: 6, Output: 3, Searches: 1}},
	{Chat, `data: {"choices": [], "usage": {"prompt_tokens": 10, "prompt_tokens_details": {"cached_tokens": 6}, "completion_tokens": 3}}` + "\n\n" +
		`data: {"choices": [{"delta": {"content": "\"usage\": {\"prompt_tokens\": 0}"}}]}` + "\n\ndata: [DONE]\n\n", Usage{Input: 4, Cached: 6, Output: 3}},
	{Chat, `{"choices": [{"message": {"content": "no usage"}}]}`, Usage{Input: 100, Output: 12, Estimated: true}},
	{Chat, `{"usage": {"prompt_tokens": -5, "completion_tokens": 99999999999}}`, Usage{Input: 100, Output: maxCount, Estimated: true}},
}

func measure(shape Shape, reply string, piece int) Usage {
	m := &meter{shape: shape, events: !strings.HasPrefix(reply, "{")}
	for ; reply != ""; reply = reply[min(piece, len(reply)):] {
		_, _ = m.Write([]byte(reply[:min(piece, len(reply))]))
	}
	return m.result(Request{Bytes: 400, MaxOutput: 50})
}

func TestUsage(t *testing.T) {
	for _, c := range usageCases {
		if got := measure(c.shape, c.reply, 1<<20); got != c.want {
			t.Errorf("%s:\n got %+v\nwant %+v", c.reply, got, c.want)
		}
	}
}

func FuzzUsageIsTheSameInAnyPieces(f *testing.F) {
	for _, c := range usageCases {
		f.Add(c.reply, uint8(0))
		f.Add(c.reply, uint8(6))
	}
	f.Fuzz(func(t *testing.T, reply string, piece uint8) {
		for _, shape := range []Shape{Messages, Responses, Chat} {
			u := measure(shape, reply, int(piece)+1)
			if whole := measure(shape, reply, len(reply)); u != whole || min(u.Input, u.Cached, u.Written, u.WrittenLong, u.Output, u.Searches) < 0 {
				t.Errorf("%+v in pieces, %+v whole", u, whole)
			}
		}
	})
}
