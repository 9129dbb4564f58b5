// Package notify tells of an approval by Web Push, ntfy or a signed webhook.
//
// A message has the core's title and a link. It holds none of the task's text, and nothing that can answer.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	webpush "github.com/SherClockHolmes/webpush-go"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"hutch/core/api"
)

const timeout = 15 * time.Second

// Message is the news of an approval.
type Message struct {
	ID    string       `json:"id"`
	Task  string       `json:"task"`
	State api.Decision `json:"state"`
	Title string       `json:"title"`
	Cost  api.Money    `json:"cost_micros,omitempty"`
	By    string       `json:"by,omitempty"`
	Link  string       `json:"link"`
	At    time.Time    `json:"-"`
}

// Target is all that is secret of a channel.
type Target struct {
	URL    string `json:"url"`
	Token  string `json:"token,omitempty"` // ntfy's, or the key that signs a webhook, or a subscription's
	P256dh string `json:"p256dh,omitempty"`
}

// Keys are the box's for Web Push.
type Keys struct{ Private, Public string }

// NewKeys makes some.
func NewKeys() (k Keys, err error) {
	k.Private, k.Public, err = webpush.GenerateVAPIDKeys()
	return k, err
}

// Sender sends to one channel.
type Sender struct {
	Kind string
	Target
	Transport http.RoundTripper
	Keys      Keys
	Box       string // its URL
}

// The failures that another try does not mend.
var (
	ErrGone    = errors.New("the browser's subscription has ended")
	ErrRefused = errors.New("the message was refused")
)

// Send sends a message once. It follows no redirect.
func (s Sender) Send(ctx context.Context, m Message) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	send := map[string]func(context.Context, Message) (*http.Response, error){api.Push: s.push, api.Ntfy: s.ntfy, api.Webhook: s.webhook}[s.Kind]
	reply, err := send(ctx, m)
	if withURL, has := errors.AsType[*url.Error](err); has { // which is secret
		err = withURL.Err
	}
	if err != nil {
		return err
	}
	switch reply.Body.Close(); {
	case reply.StatusCode/100 == 2:
		return nil
	case s.Kind == api.Push && (reply.StatusCode == http.StatusNotFound || reply.StatusCode == http.StatusGone):
		return ErrGone
	case reply.StatusCode == http.StatusTooManyRequests || reply.StatusCode >= http.StatusInternalServerError:
		return fmt.Errorf("its server answered with status %d", reply.StatusCode)
	}
	return fmt.Errorf("%w, with status %d", ErrRefused, reply.StatusCode)
}

// Do implements webpush.HTTPClient.
func (s Sender) Do(r *http.Request) (*http.Response, error) { return s.Transport.RoundTrip(r) }

// A later message for an approval takes the place of one that has not been delivered.
func (s Sender) push(ctx context.Context, m Message) (*http.Response, error) {
	data, _ := json.Marshal(m) // it is plain data
	return webpush.SendNotificationWithContext(ctx, data, &webpush.Subscription{Endpoint: s.URL, Keys: webpush.Keys{Auth: s.Token, P256dh: s.P256dh}}, &webpush.Options{
		HTTPClient: s, Subscriber: strings.Replace(s.Box, "http:", "https:", 1), VAPIDPrivateKey: s.Keys.Private, VAPIDPublicKey: s.Keys.Public,
		Topic: m.ID, TTL: int((24 * time.Hour).Seconds()), Urgency: webpush.UrgencyHigh,
	})
}

func (s Sender) ntfy(ctx context.Context, m Message) (*http.Response, error) {
	text, header := "Task "+m.Task+" waits for you.", http.Header{"Title": {mime.BEncoding.Encode("utf-8", m.Title)}, "Click": {m.Link}, "Priority": {"high"}}
	if header.Set("X-Sequence-Id", m.ID); m.State != api.Undecided { // so that it takes the first one's place, without a sound
		text = strings.TrimSuffix(fmt.Sprintf("It was %s by %s", m.State, m.By), " by ") + "."
		header.Set("Priority", "min")
	}
	if s.Token != "" {
		header.Set("Authorization", "Bearer "+s.Token)
	}
	return s.post(ctx, header, []byte(text))
}

// webhook follows the Standard Webhooks specification.
func (s Sender) webhook(ctx context.Context, m Message) (*http.Response, error) {
	kind, now := map[bool]string{true: "approval.opened", false: "approval.closed"}[m.State == api.Undecided], time.Now()
	body, _ := json.Marshal(map[string]any{"type": kind, "timestamp": m.At, "data": m}) // it is plain data
	signer, err := standardwebhooks.NewWebhook(s.Token)
	if err != nil {
		return nil, err
	}
	id := m.ID + "_" + string(m.State)
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return nil, err
	}
	return s.post(ctx, http.Header{
		"Content-Type": {"application/json"}, "Webhook-Id": {id}, "Webhook-Timestamp": {fmt.Sprint(now.Unix())}, "Webhook-Signature": {signature},
	}, body)
}

func (s Sender) post(ctx context.Context, header http.Header, body []byte) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header = header
	return s.Do(r)
}
