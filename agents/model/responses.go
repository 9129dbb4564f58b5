package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"

	"hutch/agents/history"
	"hutch/internal/inside"
)

func (m *Model) openAIOptions() []option.RequestOption {
	return []option.RequestOption{option.WithBaseURL(inside.ModelURL + "/v1"), option.WithMaxRetries(retries), option.WithMiddleware(m.watch)}
}

// openAIFailure says why a stream has ended without a whole reply.
func openAIFailure(err error) error {
	if away, ok := errors.AsType[*openai.Error](err); ok {
		return turnedAway{away.StatusCode, cmp.Or(away.Message, away.RawJSON())}
	}
	return cmp.Or(err, errBroken)
}

func (m *Model) responses(req Request) (reply Reply, err error) {
	params := responses.ResponseNewParams{
		Model: m.name, Instructions: openai.String(req.System), MaxOutputTokens: openai.Int(req.MaxOutput),
		Input: responses.ResponseNewParamsInputUnion{OfInputItemList: m.asItems(req.Entries)}, PromptCacheKey: openai.String(m.task),
		Store: openai.Bool(false), Include: []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
	}
	for _, t := range req.Tools {
		params.Tools = append(params.Tools, responses.ToolUnionParam{OfFunction: &responses.FunctionToolParam{
			Name: t.ID, Description: openai.String(t.Description), Parameters: object(t.Schema), Strict: openai.Bool(false),
		}})
	}
	service := responses.NewResponseService(m.openAIOptions()...)
	stream := service.NewStreaming(context.Background(), params)
	defer stream.Close()
	for stream.Next() {
		switch event := stream.Current(); event.Type {
		case "response.output_item.done":
			reply.take(&event.Item)
		case "response.completed", "response.incomplete":
			reason := event.Response.IncompleteDetails.Reason
			reply.Tokens, reply.Cut, reply.Refused = event.Response.Usage.TotalTokens, reason == "max_output_tokens", reply.Refused || reason == "content_filter"
			return reply, nil
		case "response.failed":
			return reply, fmt.Errorf("%w: %s %s", errBroken, event.Response.Error.Code, event.Response.Error.Message)
		case "error":
			return reply, fmt.Errorf("%w: %s %s", errBroken, event.Code, event.Message)
		}
	}
	return reply, openAIFailure(stream.Err())
}

func (r *Reply) take(item *responses.ResponseOutputItemUnion) {
	r.Native = append(r.Native, json.RawMessage(item.RawJSON()))
	switch item.Type {
	case "function_call":
		r.Calls = append(r.Calls, history.Call{ID: item.CallID, Name: item.Name, Input: item.Arguments.OfString})
	case "message":
		for _, part := range item.Content {
			r.Text, r.Refused = r.Text+part.Text+part.Refusal, r.Refused || part.Refusal != ""
		}
	}
}

func (m *Model) asItems(entries []history.Entry) (items []responses.ResponseInputItemUnionParam) {
	for _, e := range entries {
		switch native := m.native(e); {
		case native != nil:
			for _, item := range native {
				items = append(items, param.Override[responses.ResponseInputItemUnionParam](item))
			}
		case e.Role == history.Tool:
			item := responses.ResponseInputItemParamOfFunctionCallOutput(e.Text)
			item.OfFunctionCallOutput.CallID = openai.String(e.CallID)
			items = append(items, item)
		case e.Role == history.Model:
			items = append(items, responses.ResponseInputItemParamOfMessage(e.Text, responses.EasyInputMessageRoleAssistant))
			for _, c := range e.Calls {
				items = append(items, responses.ResponseInputItemParamOfFunctionCall(c.Input, c.ID, c.Name))
			}
		default:
			items = append(items, responses.ResponseInputItemParamOfMessage(e.Text, responses.EasyInputMessageRoleUser))
		}
	}
	return items
}
