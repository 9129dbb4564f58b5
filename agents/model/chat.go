package model

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/openai/openai-go/v3"

	"hutch/agents/history"
)

func (m *Model) chat(req Request) (reply Reply, err error) {
	params := openai.ChatCompletionNewParams{
		Model: m.name, MaxCompletionTokens: openai.Int(req.MaxOutput), Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(req.System)},
	}
	for _, e := range req.Entries {
		params.Messages = append(params.Messages, asChatMessage(e))
	}
	for _, t := range req.Tools {
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: t.ID, Description: openai.String(t.Description), Parameters: object(t.Schema),
		}))
	}
	service := openai.NewChatCompletionService(m.openAIOptions()...)
	stream := service.NewStreaming(context.Background(), params)
	defer stream.Close()
	var whole openai.ChatCompletionAccumulator
	for stream.Next() {
		chunk := stream.Current()
		chunk.ID = "" // which some local servers change from chunk to chunk
		whole.AddChunk(chunk)
		reply.Tokens = max(reply.Tokens, chunk.Usage.TotalTokens)
	}
	if stream.Err() != nil || len(whole.Choices) == 0 || whole.Choices[0].FinishReason == "" {
		return reply, openAIFailure(stream.Err())
	}
	message, reason := whole.Choices[0].Message, whole.Choices[0].FinishReason
	reply.Text, reply.Cut, reply.Refused = message.Content+message.Refusal, reason == "length", reason == "content_filter" || message.Refusal != ""
	for _, c := range message.ToolCalls {
		reply.Calls = append(reply.Calls, history.Call{ID: cmp.Or(c.ID, "call_"+rand.Text()), Name: c.Function.Name, Input: cmp.Or(c.Function.Arguments, "{}")})
	}
	return reply, nil
}

func asChatMessage(e history.Entry) openai.ChatCompletionMessageParamUnion {
	switch e.Role {
	case history.Tool:
		return openai.ToolMessage(e.Text, e.CallID)
	case history.Model:
		message := openai.AssistantMessage(e.Text)
		for _, c := range e.Calls {
			message.OfAssistant.ToolCalls = append(message.OfAssistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
				OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
					ID: c.ID, Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: c.Name, Arguments: c.Input},
				},
			})
		}
		return message
	default:
		return openai.UserMessage(e.Text)
	}
}
