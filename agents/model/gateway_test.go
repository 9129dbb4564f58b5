package model_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"hutch/e2e/scripted"
	"hutch/proxy/gateway"
)

// direct is a transport with no network.
type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r)
	return w.Result(), nil
}

// sdks asks in each shape, and returns the text of the reply.
var sdks = map[string]func(via *http.Client, model string, stream bool) (string, error){
	"messages": func(via *http.Client, model string, stream bool) (text string, err error) {
		service := anthropic.NewMessageService(anthropicoption.WithBaseURL("http://box.test"), anthropicoption.WithHTTPClient(via))
		params := anthropic.MessageNewParams{Model: model, MaxTokens: 99, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hi"))}}
		if !stream {
			reply, err := service.New(context.Background(), params)
			if err != nil {
				return "", err
			}
			return reply.Content[0].Text, nil
		}
		events := service.NewStreaming(context.Background(), params)
		for events.Next() {
			text += events.Current().Delta.Text
		}
		return text, events.Err()
	},
	"responses": func(via *http.Client, model string, stream bool) (text string, err error) {
		service := responses.NewResponseService(option.WithBaseURL("http://box.test"), option.WithHTTPClient(via))
		params := responses.ResponseNewParams{Model: model, Input: responses.ResponseNewParamsInputUnion{
			OfInputItemList: responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage("hi", responses.EasyInputMessageRoleUser)},
		}}
		if !stream {
			reply, err := service.New(context.Background(), params)
			if err != nil {
				return "", err
			}
			return reply.OutputText(), nil
		}
		events := service.NewStreaming(context.Background(), params)
		for events.Next() {
			if text += events.Current().Delta; events.Current().Type == "response.failed" {
				return "", errors.New(events.Current().Response.Error.Message)
			}
		}
		return text, events.Err()
	},
	"chat": func(via *http.Client, model string, stream bool) (text string, err error) {
		service := openai.NewChatCompletionService(option.WithBaseURL("http://box.test"), option.WithHTTPClient(via))
		params := openai.ChatCompletionNewParams{Model: model, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")}}
		if !stream {
			reply, err := service.New(context.Background(), params)
			if err != nil {
				return "", err
			}
			return reply.Choices[0].Message.Content, nil
		}
		events := service.NewStreaming(context.Background(), params)
		for events.Next() {
			for _, choice := range events.Current().Choices {
				text += choice.Delta.Content
			}
		}
		return text, events.Err()
	},
}

// said is all that an SDK's caller can learn from a failure.
func said(err error) string {
	if e, ok := errors.AsType[*openai.Error](err); ok {
		return fmt.Sprint(e.StatusCode, " ", e.Type, " ", e.Message)
	}
	return fmt.Sprint(err)
}

func TestOfficialSDKsUnderstandTheGateway(t *testing.T) {
	hello, charged := scripted.Answer{Text: "hello", In: 5, Cached: 6, Out: 7}, "[{5 6 0 0 7 0 false}]"
	for name, c := range map[string]struct {
		model      string
		answer     scripted.Answer
		ownerTakes time.Duration
		denial     error
		want, used string
	}{
		"a reply":               {"m", hello, 0, nil, "hello", charged},
		"a reply after a wait":  {"m", hello, time.Minute, nil, "hello", charged},
		"a denial":              {"m", hello, 0, errors.New("no more"), "no more", "[]"},
		"a denial after a wait": {"m", hello, time.Minute, errors.New("no more"), "no more", "[]"},
		"another model":         {"dearer", hello, 0, nil, "only the model m", "[]"},
		"an error":              {"m", scripted.Answer{Status: http.StatusBadRequest, Text: "closed"}, 0, nil, "closed", "[{0 0 0 0 0 0 false}]"},
		"an error after a wait": {"m", scripted.Answer{Status: http.StatusBadRequest, Text: "closed"}, time.Minute, nil, "closed", "[{0 0 0 0 0 0 false}]"},
	} {
		for shape, ask := range sdks {
			for _, stream := range []bool{false, true} {
				synctest.Test(t, func(t *testing.T) {
					var used []gateway.Usage
					g := gateway.Gateway{
						Life: t.Context(), Refused: func(string, string) {},
						Route: func() (gateway.Route, error) {
							provider := scripted.Script(func(scripted.Asked) scripted.Answer { return c.answer })
							return gateway.Route{Anthropic: shape == "messages", Base: "http://provider.test/v1", Model: "m", Transport: direct{provider}}, nil
						},
						Admit: func(context.Context, gateway.Request) (func(gateway.Usage), error) {
							time.Sleep(c.ownerTakes)
							return func(u gateway.Usage) { used = append(used, u) }, c.denial
						},
					}.Handler()
					if shape == "messages" {
						g = http.StripPrefix("/v1", g)
					}
					text, err := ask(&http.Client{Transport: direct{g}}, c.model, stream)
					if !strings.Contains(text+said(err), c.want) || (err == nil) != (c.want == "hello") || fmt.Sprint(used) != c.used {
						t.Errorf("%s, in %s, streamed %t: got %q, %s and %v; want %q and %s", name, shape, stream, text, said(err), used, c.want, c.used)
					}
				})
			}
		}
	}
}
