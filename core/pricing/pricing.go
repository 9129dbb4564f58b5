// Package pricing says what a model's tokens cost.
package pricing

import (
	"maps"
	"math/big"
	"regexp"

	"hutch/core/api"
	"hutch/proxy/gateway"
)

// asOf is the month of the providers' price lists that the defaults follow.
const asOf = "2026-10"

// search is what a provider charges for one of its own web searches.
const search = api.Dollar / 100

// The tokens that a default takes a model's context to hold, and one whose price the owner has set.
const (
	knownContext   = 200_000
	DefaultContext = 128_000
)

// listed takes cents for a million tokens.
func listed(in, cached, out api.Money, longOver int64) api.Price {
	const cent = api.Dollar / 100
	return api.Price{In: in * cent, Out: out * cent, Cached: cached * cent, Written: in * cent * 5 / 4, LongOver: longOver, Context: knownContext, AsOf: asOf}
}

var defaults = map[string]api.Price{
	"claude-fable-5-1":  listed(1000, 25, 5000, 0),
	"claude-fable-5":    listed(1000, 100, 5000, 0),
	"claude-opus-5-5":   listed(400, 20, 2000, 0),
	"claude-opus-5":     listed(500, 50, 2500, 0),
	"claude-opus-4-8":   listed(500, 50, 2500, 0),
	"claude-opus-4-7":   listed(500, 50, 2500, 0),
	"claude-opus-4-6":   listed(500, 50, 2500, 0),
	"claude-opus-4-5":   listed(500, 50, 2500, 0),
	"claude-sonnet-5-5": listed(200, 20, 1000, 0),
	"claude-sonnet-5":   listed(200, 20, 1000, 0),
	"claude-sonnet-4-6": listed(300, 30, 1500, 0),
	"claude-haiku-4-5":  listed(100, 10, 500, 0),
	"gpt-6.1-sol":       listed(200, 10, 1000, 272_000),
	"gpt-6-sol":         listed(200, 20, 1000, 272_000),
	"gpt-6-luna":        listed(10, 1, 50, 272_000),
	"gpt-5.6-terra":     listed(200, 20, 1200, 272_000),
	"gpt-5.6-luna":      listed(20, 2, 120, 272_000),
}

// The models that a provider has unless its owner names another.
const (
	AnthropicModel = "claude-sonnet-5-5"
	OpenAIModel    = "gpt-6-sol"
)

var dated = regexp.MustCompile(`-20\d\d-?\d\d-?\d\d$`)

// Default returns a model's default price, if it has one.
func Default(model string) (api.Price, bool) {
	p, known := defaults[dated.ReplaceAllString(model, "")]
	return p, known
}

// Defaults returns every default, by model.
func Defaults() map[string]api.Price { return maps.Clone(defaults) }

// Cost returns what some usage costs, rounded up.
func Cost(p api.Price, u gateway.Usage) api.Money {
	// In halves, since a long prompt doubles the rates for input, and adds a half to that for output.
	in, out := int64(2), int64(2)
	if p.LongOver > 0 && u.Input+u.Cached+u.Written+u.WrittenLong > p.LongOver {
		in, out = 4, 3
	}
	sum := big.NewInt(2_000_000 - 1)
	for _, part := range []struct {
		tokens int64
		rate   api.Money
	}{{in * u.Input, p.In}, {in * u.Cached, p.Cached}, {in * u.Written, p.Written}, {in * u.WrittenLong, max(2*p.In, p.Written)}, {out * u.Output, p.Out}} {
		sum.Add(sum, new(big.Int).Mul(big.NewInt(part.tokens), big.NewInt(int64(part.rate))))
	}
	return api.Money(sum.Quo(sum, big.NewInt(2_000_000)).Int64()) + api.Money(u.Searches)*search
}
