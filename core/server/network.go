package server

import (
	"context"
	"net/http"

	"hutch/core"
	"hutch/core/api"
)

func (s *Server) routeNetwork() {
	s.withOptions("allow", "Add rules to a task", s.box.Tasks.Allow)
	s.withOptions("revoke", "Take rules from a task, and close what needed them", s.box.Tasks.Revoke)
	s.route(operation(http.MethodPost, "/check", "check", "Say whether a request would pass, and why"),
		func(ctx context.Context, who core.Caller, in *body[api.Question]) (api.Verdict, error) {
			return s.box.Tasks.Check(ctx, who, in.Body)
		})
	s.route(operation(http.MethodGet, "/rules", "list-rule-sets", "List the saved sets of rules"),
		func(context.Context, core.Caller, *nothing) ([]api.RuleSet, error) { return s.box.RuleSets.List() })
	s.onNamedWith("/rules/{name}", "save-rule-set", "Make or replace a set of rules", s.box.RuleSets.Save)
	s.onNamed(http.MethodDelete, "/rules/{name}", "remove-rule-set", "Delete a set of rules", s.box.RuleSets.Remove)
}
