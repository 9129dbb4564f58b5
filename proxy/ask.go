package proxy

import (
	"errors"

	"hutch/proxy/rules"
)

// ask holds a connection to t while the owner is asked for a rule that it lacks. A
// name is not looked up before it is allowed, so one at a private address takes two.
func (g *Gate) ask(t rules.Target) {
	for range 2 {
		grants := g.grants.Load()
		if grants.Ask == nil {
			return
		}
		_, err := g.network.decide(g.ctx, grants.Rules, t)
		refusal, refused := errors.AsType[*rules.Refusal](err)
		if !refused {
			return
		}
		if rule, err := rules.Parse(refusal.Rule); err != nil || !grants.Ask(g.ctx, rule) {
			return
		}
	}
}
