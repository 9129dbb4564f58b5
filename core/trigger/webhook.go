package trigger

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"hutch/core/api"
	"hutch/internal/fault"
	"hutch/internal/limits"
)

// CheckSecret fails unless webhooks can be signed in a scheme with a secret.
func CheckSecret(scheme, secret string) error {
	_, notStandard := webhooks.NewWebhook(secret)
	switch {
	case scheme != api.GitHub && scheme != api.Standard:
		return fault.Invalid.Errorf("a webhook is signed in the way of %s, or of %s", api.GitHub, api.Standard)
	case len(strings.TrimPrefix(secret, "whsec_")) < limits.WebhookSecret:
		return fault.Invalid.Errorf("a webhook is always signed; give it a secret of at least %d characters", limits.WebhookSecret)
	case scheme == api.Standard && notStandard != nil:
		return fault.Invalid.Errorf("a Standard Webhooks secret is whsec_ and then base64; copy all of it")
	}
	return nil
}

// Delivery is a webhook whose signature holds.
type Delivery struct {
	By string // a person, if it is by hand
	// Key is the same each time that it is sent, and is covered by the signature.
	Key string
	// Event is the kind that GitHub says it is, which is not.
	Event   string
	Payload []byte
}

// ErrUnsigned is all that a stranger is told, also of a trigger that is not there.
var ErrUnsigned = fault.Denied.Errorf("no webhook here takes that signature; check its URL and its secret")

var eventName = regexp.MustCompile(`^[a-z_]{1,64}$`)

// Verify reads a request.
func Verify(scheme, secret string, header http.Header, body []byte) (Delivery, error) {
	if CheckSecret(scheme, secret) != nil {
		return Delivery{}, ErrUnsigned
	}
	if scheme == api.Standard {
		hook, _ := webhooks.NewWebhook(secret) // it has been checked
		switch err := hook.Verify(body, header); {
		case (errors.Is(err, webhooks.ErrMessageTooOld) || errors.Is(err, webhooks.ErrMessageTooNew)) && hook.VerifyIgnoringTimestamp(body, header) == nil:
			return Delivery{}, fault.Denied.Errorf("its timestamp is over five minutes from the box's clock; sign it again, or set that")
		case err != nil:
			return Delivery{}, ErrUnsigned
		}
		return Delivery{Key: header.Get(webhooks.HeaderWebhookID), Payload: body}, nil
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	if !hmac.Equal([]byte(header.Get("X-Hub-Signature-256")), []byte("sha256="+hex.EncodeToString(mac.Sum(nil)))) {
		return Delivery{}, ErrUnsigned
	}
	// GitHub signs neither its delivery's id nor a time, so only the body tells a replay.
	sum := sha256.Sum256(body)
	d := Delivery{Key: hex.EncodeToString(sum[:]), Event: eventName.FindString(header.Get("X-GitHub-Event")), Payload: body}
	if form, isForm := strings.CutPrefix(string(body), "payload="); isForm {
		if text, err := url.QueryUnescape(form); err == nil {
			d.Payload = []byte(text)
		}
	}
	return d, nil
}
