package server

import (
	"cmp"
	"context"
	"net/http"

	"hutch/core"
	"hutch/core/api"
)

func (s *Server) routeAgents() {
	providers, profiles, drafts := s.box.Providers, s.box.Profiles, s.box.Drafts
	s.listing("/providers", "list-providers", "List the providers of models", func() ([]api.Provider, error) { return providers.List(), nil })
	s.onNamedWith("/providers/{name}", "add-provider", "Add a provider, or replace one", providers.Add)
	s.onNamed(http.MethodDelete, "/providers/{name}", "remove-provider", "Delete a provider and its key", providers.Remove)
	s.listing("/prices", "list-prices", "List the owner's prices, then the defaults", func() ([]api.Price, error) { return providers.Prices(), nil })
	s.onPost("/prices", "set-price", "Set a model's price", providers.SetPrice)

	s.withOptions("reply", "Steer an agent, or carry on one that has ended", s.box.Tasks.Reply)
	s.route(operation(http.MethodGet, "/tasks/{id}/conversation", "conversation", "Read all that an agent was told, and answered"),
		func(_ context.Context, who core.Caller, in *Ref) ([]api.Message, error) {
			return s.box.Tasks.Conversation(who, in.ID)
		})

	s.listing("/profiles", "list-profiles", "List the profiles", profiles.List)
	s.onNamed(http.MethodGet, "/profiles/{name}", "get-profile", "Describe a profile, with its notes", profiles.Get)
	s.onNamedWith("/profiles/{name}", "save-profile", "Make a profile, or replace all of one but its notes", profiles.Save)
	s.onNamedWith("/profiles/{name}/notes", "set-notes", "Replace a profile's notes", profiles.SetNotes)
	s.onNamed(http.MethodDelete, "/profiles/{name}", "remove-profile", "Delete a profile and its notes", profiles.Remove)

	s.listing("/drafts", "list-drafts", "List the drafts, oldest first", drafts.List)
	s.onPost("/drafts", "save-draft", "Store a task for later", drafts.Save)
	s.route(operation(http.MethodPost, "/drafts/{name}/start", "start-draft", "Make a draft a task, with the same id"),
		func(ctx context.Context, who core.Caller, in *namedBody[*api.Start]) (api.Task, error) {
			return drafts.Start(ctx, who, in.Name, *cmp.Or(in.Body, &api.Start{}))
		})
	s.onNamed(http.MethodDelete, "/drafts/{name}", "remove-draft", "Delete a draft", drafts.Remove)
}
