package scripted

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
)

type object = map[string]any

// reply writes an answer in one of the shapes.
type reply struct {
	Answer
	asked Asked
	w     http.ResponseWriter
	id    string
}

func (r *reply) streams() bool { return r.asked.Body.Get("stream").Bool() }

func (r *reply) event(kind string, data object) {
	if !r.streams() {
		return
	}
	if r.w.Header().Set("Content-Type", "text/event-stream"); kind != "" {
		data["type"] = kind
		fmt.Fprintf(r.w, "event: %s\n", kind)
	}
	text, _ := json.Marshal(data) // it is plain data
	fmt.Fprintf(r.w, "data: %s\n\n", text)
	r.w.(http.Flusher).Flush()
}

// finish comes before the events that end a stream.
func (r *reply) finish(whole object) {
	if r.Broken {
		panic(http.ErrAbortHandler)
	}
	if !r.streams() {
		_ = json.NewEncoder(r.w).Encode(whole) // the client may be gone
	}
}

func (r *reply) reason(cut, calls, ends string) string {
	if r.Cut {
		return cut
	}
	return map[bool]string{true: calls, false: ends}[r.Tool != ""]
}

func with(base, more object) object {
	joined := maps.Clone(base)
	maps.Copy(joined, more)
	return joined
}

func (r *reply) messages() {
	usage := object{"input_tokens": r.In, "cache_read_input_tokens": r.Cached, "cache_creation_input_tokens": 0, "output_tokens": 1}
	message := object{"id": "msg_" + r.id, "type": "message", "role": "assistant", "model": r.asked.Body.Get("model").Str, "content": []any{}, "usage": usage}
	block, delta, whole := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": r.Text}, object{"text": r.Text}
	if r.Tool != "" {
		block = object{"type": "tool_use", "id": "toolu_" + r.id, "name": r.Tool, "input": object{}}
		delta, whole = object{"type": "input_json_delta", "partial_json": r.Input}, object{"input": json.RawMessage(r.Input)}
	}
	r.event("message_start", object{"message": message})
	r.event("content_block_start", object{"index": 0, "content_block": block})
	r.event("content_block_delta", object{"index": 0, "delta": delta})
	r.event("content_block_stop", object{"index": 0})
	stop, out := object{"stop_reason": r.reason("max_tokens", "tool_use", "end_turn"), "stop_sequence": nil}, object{"output_tokens": r.Out}
	r.finish(with(with(message, stop), object{"content": []any{with(block, whole)}, "usage": with(usage, out)}))
	r.event("message_delta", object{"delta": stop, "usage": out})
	r.event("message_stop", object{})
}

func (r *reply) responses() {
	response := object{"id": "resp_" + r.id, "object": "response", "created_at": 1, "model": r.asked.Body.Get("model").Str, "status": "in_progress", "output": []any{}}
	item, kind, delta := object{"id": "msg_" + r.id, "type": "message", "role": "assistant", "content": []any{}}, "output_text", r.Text
	whole := object{"content": []any{object{"type": "output_text", "text": r.Text, "annotations": []any{}}}}
	if r.Tool != "" {
		item = object{"id": "fc_" + r.id, "type": "function_call", "call_id": "call_" + r.id, "name": r.Tool, "arguments": ""}
		if namespace, name, has := strings.Cut(r.Tool, "/_"); has {
			item["namespace"], item["name"] = namespace, name
		}
		kind, delta, whole = "function_call_arguments", r.Input, object{"arguments": r.Input}
		if !json.Valid([]byte(r.Input)) && !r.Cut { // for a tool that takes free text
			item["type"], kind, whole = "custom_tool_call", "custom_tool_call_input", object{"input": r.Input}
		}
	}
	r.event("response.created", object{"response": response})
	r.event("response.output_item.added", object{"output_index": 0, "item": item})
	r.event("response."+kind+".delta", object{"item_id": item["id"], "output_index": 0, "content_index": 0, "delta": delta})
	item = with(with(item, whole), object{"status": "completed"})
	r.event("response.output_item.done", object{"output_index": 0, "item": item})
	status := r.reason("incomplete", "completed", "completed")
	response = with(response, object{"status": status, "output": []any{item}, "usage": object{
		"input_tokens": r.In + r.Cached, "input_tokens_details": object{"cached_tokens": r.Cached},
		"output_tokens": r.Out, "output_tokens_details": object{"reasoning_tokens": 0}, "total_tokens": r.In + r.Cached + r.Out,
	}})
	if r.Cut {
		response["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	r.finish(response)
	r.event("response."+status, object{"response": response})
}

func (r *reply) chat() {
	chunk := object{"id": "chatcmpl-" + r.id, "object": "chat.completion.chunk", "created": 1, "model": r.asked.Body.Get("model").Str}
	message, reason := object{"role": "assistant", "content": r.Text}, r.reason("length", "tool_calls", "stop")
	if r.Tool != "" {
		message["tool_calls"] = []any{object{"index": 0, "id": "call_" + r.id, "type": "function", "function": object{"name": r.Tool, "arguments": r.Input}}}
	}
	usage := object{"prompt_tokens": r.In + r.Cached, "prompt_tokens_details": object{"cached_tokens": r.Cached}, "completion_tokens": r.Out, "total_tokens": r.In + r.Cached + r.Out}
	r.event("", with(chunk, object{"choices": []any{object{"index": 0, "delta": message}}}))
	r.finish(with(chunk, object{"object": "chat.completion", "choices": []any{object{"index": 0, "message": message, "finish_reason": reason}}, "usage": usage}))
	r.event("", with(chunk, object{"choices": []any{object{"index": 0, "delta": object{}, "finish_reason": reason}}}))
	if r.asked.Body.Get("stream_options.include_usage").Bool() {
		r.event("", with(chunk, object{"choices": []any{}, "usage": usage}))
	}
	if r.streams() {
		fmt.Fprint(r.w, "data: [DONE]\n\n")
	}
}
