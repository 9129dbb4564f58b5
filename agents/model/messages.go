package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
	"github.com/tidwall/gjson"

	"hutch/agents/history"
	"hutch/internal/inside"
)

func (m *Model) messages(req Request) (reply Reply, err error) {
	// One mark keeps the tools and the system prompt for other tasks, and one moves on with the conversation.
	cache := anthropic.NewCacheControlEphemeralParam()
	params := anthropic.MessageNewParams{
		Model: m.name, MaxTokens: req.MaxOutput, CacheControl: cache, Messages: m.asMessages(req.Entries),
		System: []anthropic.TextBlockParam{{Text: req.System, CacheControl: cache}},
	}
	for _, t := range req.Tools {
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: t.ID, Description: anthropic.String(t.Description), InputSchema: param.Override[anthropic.ToolInputSchemaParam](t.Schema),
		}})
	}
	service := anthropic.NewMessageService(option.WithBaseURL(inside.ModelURL), option.WithAPIKey("hutch"), option.WithMaxRetries(retries), option.WithMiddleware(m.watch))
	stream := service.NewStreaming(context.Background(), params)
	defer stream.Close()
	var message anthropic.Message
	for err == nil && stream.Next() {
		err = message.Accumulate(stream.Current())
	}
	err = cmp.Or(err, stream.Err())
	if away, ok := errors.AsType[*anthropic.Error](err); ok && away.StatusCode != http.StatusOK {
		return reply, turnedAway{away.StatusCode, cmp.Or(gjson.Get(away.RawJSON(), "error.message").Str, away.RawJSON())}
	}
	if err != nil || message.StopReason == "" {
		return reply, cmp.Or(err, errBroken)
	}
	u := message.Usage
	reply.Tokens = u.InputTokens + u.CacheReadInputTokens + u.CacheCreationInputTokens + u.OutputTokens
	reply.Cut = message.StopReason == anthropic.StopReasonMaxTokens || message.StopReason == anthropic.StopReasonModelContextWindowExceeded
	reply.Refused = message.StopReason == anthropic.StopReasonRefusal
	for _, block := range message.Content {
		if reply.Text += block.Text; block.Type == "tool_use" {
			reply.Calls = append(reply.Calls, history.Call{ID: block.ID, Name: block.Name, Input: string(block.Input)})
		}
		if native, err := json.Marshal(block.ToParam()); err == nil && (block.Type != "text" || strings.TrimSpace(block.Text) != "") { // an empty text is refused
			reply.Native = append(reply.Native, native)
		}
	}
	return reply, nil
}

// asMessages joins entries of one side, since the results of a reply's calls belong in one message.
func (m *Model) asMessages(entries []history.Entry) (messages []anthropic.MessageParam) {
	var blocks []anthropic.ContentBlockParamUnion
	for i, e := range entries {
		blocks = append(blocks, m.asBlocks(e)...)
		if e.Role == history.Model {
			messages, blocks = append(messages, anthropic.NewAssistantMessage(blocks...)), nil
		} else if i+1 == len(entries) || entries[i+1].Role == history.Model {
			messages, blocks = append(messages, anthropic.NewUserMessage(blocks...)), nil
		}
	}
	return messages
}

func (m *Model) asBlocks(e history.Entry) (blocks []anthropic.ContentBlockParamUnion) {
	for _, block := range m.native(e) {
		blocks = append(blocks, param.Override[anthropic.ContentBlockParamUnion](block))
	}
	switch {
	case blocks != nil:
		return blocks
	case e.Role == history.Tool:
		return append(blocks, anthropic.NewToolResultBlock(e.CallID, e.Text, e.Failed))
	}
	blocks = append(blocks, anthropic.NewTextBlock(cmp.Or(strings.TrimSpace(e.Text), "(nothing)")))
	for _, c := range e.Calls {
		input := json.RawMessage("{}")
		if gjson.Valid(c.Input) && gjson.Parse(c.Input).IsObject() {
			input = json.RawMessage(c.Input)
		}
		blocks = append(blocks, anthropic.NewToolUseBlock(c.ID, input, c.Name))
	}
	return blocks
}
