package gateway

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"hutch/internal/limits"
)

// The fields of a request that neither reach out from the provider nor change the price.
var (
	commonFields = "model stream temperature top_p top_k tools tool_choice metadata service_tier "
	openAIFields = commonFields + "stream_options parallel_tool_calls store user safety_identifier top_logprobs " +
		"prompt_cache_key prompt_cache_retention prompt_cache_options "
	plainFields = map[Shape][]string{
		Messages: strings.Fields(commonFields + "messages system max_tokens stop_sequences thinking cache_control " +
			"output_config output_format context_management diagnostics speed"),
		Responses: strings.Fields(openAIFields + "input instructions max_output_tokens max_tool_calls reasoning text include truncation " +
			"context_management client_metadata background"),
		Chat: strings.Fields(openAIFields + "messages max_tokens max_completion_tokens stop seed n frequency_penalty presence_penalty logprobs " +
			"logit_bias reasoning_effort reasoning verbosity response_format functions function_call " +
			"min_p repeat_penalty cache_prompt chat_template_kwargs enable_thinking thinking"), // local servers'
	}
	// usualPrice holds the only values that some fields may have, with any grant, as JSON.
	usualPrice = map[string][]string{
		"service_tier": {`"auto"`, `"default"`, `"standard_only"`, `"flex"`}, "speed": {`"standard"`}, "inference_geo": {`"global"`},
		"n": {"1"}, "background": {"false"}, "audio": nil, "modalities": nil, "fallbacks": nil, "models": nil,
	}
	// ownTools start the types of tool that the client runs, or that reach nothing.
	ownTools = strings.Fields("custom function namespace local_shell apply_patch tool_search bash_ text_editor_ memory_ computer")
	// opaque fields hold the client's own data, which the provider does not act on.
	opaque = strings.Fields("input_schema parameters schema output_schema input_examples metadata client_metadata logit_bias")
)

// screened is what the gateway needs of a request.
type screened struct {
	stream    bool
	maxOutput int64 // 0 if it names none
}

// screen refuses a request that could go round the task's rules or its budget. It
// knows what is harmless, and so refuses what providers have yet to invent.
func screen(body []byte, shape Shape, model string, reachesOut bool) (s screened, err error) {
	if !gjson.ValidBytes(body) || !gjson.ParseBytes(body).IsObject() {
		return s, errors.New("it is not a JSON object")
	}
	named := false
	err = eachField(gjson.ParseBytes(body), func(name string, value gjson.Result) error {
		usual, priced := usualPrice[name]
		switch {
		case value.Type == gjson.Null:
			return nil
		case priced && !slices.Contains(usual, value.Raw):
			return fmt.Errorf("its %s changes the price, which the box would then not know", name)
		case name == "model":
			named = value.Type == gjson.String && value.Str == model
		case name == "stream":
			if s.stream = value.Type == gjson.True; !value.IsBool() {
				return errors.New("its stream is not true or false")
			}
		case name == "max_tokens" || name == "max_output_tokens" || name == "max_completion_tokens":
			if value.Type != gjson.Number || value.Num < 1 { // which some servers take for no limit
				value.Num = limits.ModelOutput
			}
			s.maxOutput = max(s.maxOutput, int64(min(value.Num, limits.ModelOutput)))
		case name == "stream_options":
			return eachField(value, func(string, gjson.Result) error { return nil })
		case reachesOut:
		case !slices.Contains(plainFields[shape], name):
			return reaching{"the field " + name}
		default:
			return screenField(name, value, 0)
		}
		return nil
	})
	if err == nil && !named {
		err = fmt.Errorf("the task has only the model %s", model)
	}
	return s, err
}

// reaching is a part of a request by which the provider may fetch, search or call something.
type reaching struct{ what string }

func (r reaching) Error() string {
	return fmt.Sprintf("with %.80s, the provider could reach what the task may not; the owner can pass --provider-tools", r.what)
}

// eachField refuses a name that comes twice, or only looks the same, since parsers differ on which counts.
func eachField(object gjson.Result, do func(name string, value gjson.Result) error) (err error) {
	if !object.IsObject() {
		return errors.New("it has something else where an object belongs")
	}
	seen := map[string]bool{}
	object.ForEach(func(key, value gjson.Result) bool {
		name := strings.ToLower(strings.ToUpper(key.Str))
		if seen[name] {
			err = fmt.Errorf("it has the field %.80q twice", name)
			return false
		}
		seen[name], err = true, do(name, value)
		return err == nil
	})
	return err
}

func screenField(name string, value gjson.Result, depth int) (err error) {
	switch {
	case slices.Contains(opaque, name):
		return nil
	case depth > limits.ModelNesting:
		return errors.New("it is nested too deeply")
	case value.IsArray():
		value.ForEach(func(_, item gjson.Result) bool {
			err = screenField(name, item, depth+1)
			return err == nil
		})
		return err
	case value.IsObject():
		return screenObject(name, value, depth)
	case value.Type != gjson.String:
	case name == "file_id", (strings.HasSuffix(name, "url") || strings.HasSuffix(name, "uri") || name == "images") && !strings.HasPrefix(value.Str, "data:"),
		(name == "file_data" || name == "image" || name == "video" || name == "file") && strings.Contains(value.Str[:min(len(value.Str), 20)], "://"):
		return reaching{"the field " + name}
	}
	return nil
}

func screenObject(name string, object gjson.Result, depth int) error {
	var (
		kind   string
		fields [][2]gjson.Result
	)
	err := eachField(object, func(name string, value gjson.Result) error {
		if fields = append(fields, [2]gjson.Result{{Str: name}, value}); name == "type" {
			kind = value.String()
		}
		return nil
	})
	isOwn := func(start string) bool { return strings.HasPrefix(kind, start) }
	if name == "tools" && kind != "" && !slices.ContainsFunc(ownTools, isOwn) || kind == "item_reference" {
		return reaching{"a " + kind}
	}
	for _, f := range fields {
		if err == nil && (kind != "tool_use" || f[0].Str != "input") { // that is the model's own earlier call
			err = screenField(f[0].Str, f[1], depth+1)
		}
	}
	return err
}
