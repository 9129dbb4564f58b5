package pricing

import (
	"testing"

	"hutch/core/api"
	"hutch/proxy/gateway"
)

func TestCost(t *testing.T) {
	price := api.Price{In: 2 * api.Dollar, Cached: api.Dollar / 5, Written: 3 * api.Dollar, Out: 10 * api.Dollar, LongOver: 1000}
	for used, want := range map[gateway.Usage]api.Money{
		{}: 0, {Cached: 1}: 1, {Searches: 3}: 30_000,
		{Input: 100, Cached: 100, Written: 100, WrittenLong: 100, Output: 100}: 200 + 20 + 300 + 400 + 1000,
		{Input: 1, Cached: 1000, Output: 100}:                                  2*(2+200) + 1500,
	} {
		if got := Cost(price, used); got != want {
			t.Errorf("%+v costs %d, want %d", used, got, want)
		}
	}
}

func TestNoUsageCostsMoreThanItsWorstCase(t *testing.T) {
	asked := gateway.Request{Bytes: 300_000, MaxOutput: 1000}
	for model, price := range Defaults() {
		for _, used := range []gateway.Usage{{Input: asked.Bytes}, {Cached: asked.Bytes}, {Written: asked.Bytes}, asked.Likely()} {
			if used.Output = asked.MaxOutput; Cost(price, used) > Cost(price, asked.Worst()) || Cost(price, used) <= 0 {
				t.Errorf("%s: %+v costs %s", model, used, Cost(price, used))
			}
		}
	}
}

func TestDefaultGoesByTheWholeName(t *testing.T) {
	for model, want := range map[string]bool{
		AnthropicModel: true, OpenAIModel: true, "claude-haiku-4-5-20251001": true, "gpt-6-sol-2026-09-01": true, "gpt-6-sol-pro": false, "claude-opus": false, "": false,
	} {
		if _, known := Default(model); known != want {
			t.Errorf("%q has a price: %t", model, known)
		}
	}
}
