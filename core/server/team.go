package server

import (
	"context"
	"net/http"

	"hutch/core"
	"hutch/core/api"
)

func (s *Server) routeTeam() {
	devices, signIns := s.box.Devices, s.box.SignIns
	s.acting(http.MethodGet, "/team", "get-team", "Say who may sign in, and how", func(core.Caller) (api.Team, error) { return devices.Team(), nil })
	s.route(operation(http.MethodPost, "/team/oidc", "set-oidc", "Try an OpenID Connect provider, and let it sign people in"),
		func(ctx context.Context, who core.Caller, in *body[api.NewOIDC]) (api.Team, error) {
			return signIns.Set(ctx, who, in.Body)
		})
	s.acting(http.MethodDelete, "/team/oidc", "remove-oidc", "End sign-in by the provider", signIns.Remove)
	s.onPost("/team/proxy", "set-proxy", "Take a reverse proxy's word on who is calling",
		func(who core.Caller, proxy api.Proxy) (api.Team, error) { return devices.SetProxy(who, &proxy) })
	s.acting(http.MethodDelete, "/team/proxy", "remove-proxy", "Stop taking the reverse proxy's word", func(who core.Caller) (api.Team, error) { return devices.SetProxy(who, nil) })
	s.onPost("/team/members", "add-member", "Give a role to an e-mail address, a domain or a group", devices.AddMember)
	s.onNamed(http.MethodDelete, "/team/members/{name}", "remove-member", "Take a role from an address, a domain or a group, at once", devices.RemoveMember)
	s.onPost("/team/four-eyes", "set-four-eyes", "Say whether a spend takes another person than its task's starter", devices.SetFourEyes)
	s.listing("/tokens", "list-tokens", "List the API tokens, oldest first", func() ([]api.Device, error) { return devices.Tokens(), nil })
	s.onNamedWith("/tokens/{name}", "create-token", "Make a token, which is shown only once", devices.NewToken)
	s.onNamed(http.MethodDelete, "/tokens/{name}", "revoke-token", "Refuse a token from now on", devices.RevokeToken)
}
