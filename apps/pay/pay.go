// Package pay is the app that makes a Stripe transfer, under the core's idempotency key.
package pay

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"hutch/apps/kit"
)

// patience is past the 80 seconds after which Stripe's own libraries give up.
const patience = 90 * time.Second

// Tools are the app's.
var Tools = map[string]kit.Tool{"send": kit.Taking(send), "test": kit.Taking(test)}

type payment struct {
	Cents   float64 // a schema takes 1e2 for an integer
	To, For string
}

func send(ctx context.Context, key string, p payment) (string, error) {
	form := url.Values{"amount": {fmt.Sprint(int64(p.Cents))}, "currency": {"usd"}, "destination": {p.To}, "description": {p.For}, "metadata[hutch_key]": {key}}
	transfer, err := stripe(ctx, http.MethodPost, "transfers", key, form)
	if err == nil && transfer.Get("id").Str == "" {
		err = kit.Unsure{Cause: fmt.Errorf("the answer names no transfer")}
	}
	return fmt.Sprintf("Sent %d cents to %s, as the transfer %s.", int64(p.Cents), p.To, transfer.Get("id").Str), err
}

func test(ctx context.Context, _ string, _ struct{}) (string, error) {
	balance, err := stripe(ctx, http.MethodGet, "balance", "", nil)
	mode := map[bool]string{true: "live", false: "test"}[balance.Get("livemode").Bool()]
	return fmt.Sprintf("Stripe takes the key, in %s mode, and has %d US cents available. Nothing was paid.", mode, balance.Get(`available.#(currency=="usd").amount`).Int()), err
}

func stripe(ctx context.Context, method, path, key string, form url.Values) (gjson.Result, error) {
	r, err := http.NewRequestWithContext(ctx, method, "https://api.stripe.com/v1/"+path, strings.NewReader(form.Encode()))
	if err != nil {
		return gjson.Result{}, err
	}
	if r.Header.Set("Authorization", "Bearer "+os.Getenv("STRIPE_API_KEY")); key != "" {
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.Header.Set("Idempotency-Key", key)
		r.GetBody = nil // so that Go does not send it again by itself, and a later refusal pass for the whole story
	}
	status, body, err := kit.Fetch(r, patience)
	answer := gjson.ParseBytes(body)
	switch refusal := fmt.Errorf("stripe answered with status %d: %.500s", status, answer.Get("error.message").Str); {
	case err != nil:
		return answer, kit.Unsure{Cause: fmt.Errorf("stripe did not answer: %w", err)}
	case status == http.StatusOK:
		return answer, nil
	case status == http.StatusUnauthorized || status == http.StatusForbidden: // its words would quote a part of the key
		return answer, fmt.Errorf("stripe refused the key, with status %d; check STRIPE_API_KEY, and that it may make transfers", status)
	case status/100 == 4 && status != http.StatusConflict && status != http.StatusRequestTimeout: // a conflict is the key still in use
		return answer, refusal
	default:
		return answer, kit.Unsure{Cause: refusal}
	}
}
