package server

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"golang.org/x/sync/semaphore"

	"hutch/core"
	"hutch/core/api"
	"hutch/core/web"
	"hutch/internal/fault"
	"hutch/internal/limits"
)

func (s *Server) routeTriggers() {
	triggers := s.box.Triggers
	s.listing("/triggers", "list-triggers", "List the triggers", triggers.List)
	s.onNamedWith("/triggers/{name}", "save-trigger", "Make a trigger, or replace one", triggers.Save)
	s.working("/triggers/{name}/run", "run-trigger", "Start a trigger's task now", triggers.Run)
	for verb, on := range map[string]bool{"on": true, "off": false} {
		s.onNamed(http.MethodPost, "/triggers/{name}/"+verb, "trigger-"+verb, "Turn a trigger "+verb,
			func(who core.Caller, name string) (api.Trigger, error) { return triggers.Switch(who, name, on) })
	}
	s.onNamed(http.MethodDelete, "/triggers/{name}", "remove-trigger", "Delete a trigger", triggers.Remove)

	room := semaphore.NewWeighted(limits.Deliveries)
	s.Open("POST /hooks/{name}", func(w http.ResponseWriter, r *http.Request) {
		fired, err := triggers.Deliver(r.Context(), r.PathValue("name"), r.Header, func() ([]byte, error) {
			body := &charged{Reader: r.Body, room: room}
			defer func() { room.Release(body.held) }()
			data, err := io.ReadAll(body)
			if _, over := errors.AsType[*http.MaxBytesError](err); over {
				return nil, fault.TooLarge.Errorf("a webhook has at most %d bytes; send less", limits.Payload)
			} else if err != nil {
				return nil, fault.Busy.Errorf("the request could not be read (%w); send it again", err)
			}
			return data, nil
		})
		if err != nil {
			web.Refuse(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(fired) // the sender may be gone
	})
}

// charged counts what has really come of a body against a room that all share, so one that dawdles holds up no other.
type charged struct {
	io.Reader
	room *semaphore.Weighted
	held int64
}

func (c *charged) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if !c.room.TryAcquire(int64(n)) {
		return 0, errors.New("too many are coming at once")
	}
	c.held += int64(n)
	return n, err
}
