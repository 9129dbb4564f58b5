package server

import (
	"context"
	"net/http"

	"hutch/core"
	"hutch/core/api"
)

func (s *Server) routeBoxes() {
	boxes := s.box.Boxes
	s.acting(http.MethodGet, "/fleet", "get-fleet", "Say whether this box is a hub or a worker", func(core.Caller) (api.Fleet, error) { return boxes.Get(), nil })
	s.onPost("/fleet", "init-fleet", "Make this box a hub, and get the files for its NATS servers", boxes.Init)
	s.acting(http.MethodDelete, "/fleet", "disband-fleet", "Revoke every worker, and forget the fleet's keys", boxes.Disband)
	s.route(operation(http.MethodPost, "/fleet/worker", "join-fleet", "Make this box a worker, by a hub's ticket"),
		func(ctx context.Context, who core.Caller, in *body[api.Ticket]) (api.Fleet, error) {
			return boxes.Join(ctx, who, in.Body)
		})
	s.acting(http.MethodDelete, "/fleet/worker", "leave-fleet", "Stop being a worker, and interrupt the hub's tasks here", boxes.Leave)
	s.listing("/boxes", "list-boxes", "List a hub's workers, with their load", func() ([]api.Box, error) { return boxes.List(), nil })
	s.onNamed(http.MethodPost, "/boxes/{name}", "invite-box", "Get the ticket of a new worker, which is shown only once", boxes.Invite)
	s.onNamed(http.MethodDelete, "/boxes/{name}", "revoke-box", "Refuse a worker from now on, and interrupt its tasks", boxes.Revoke)
}
