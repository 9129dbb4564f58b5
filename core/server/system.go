package server

import (
	"context"
	"net/http"

	"hutch/core"
	"hutch/core/api"
)

func (s *Server) routeSystem() {
	system := s.box.System
	s.acting(http.MethodGet, "/system", "get-system", "Describe Hutch OS, on a box that runs it", func(core.Caller) (api.System, error) { return system.Get() })
	s.onPost("/system/updates", "configure-updates", "Say where updates come from, and when", system.Configure)
	s.onPost("/system/update", "update", "Verify a site's release, and begin to install it if it is new", system.Update)
	s.route(takingBytes(operation(http.MethodPost, "/system/bundle", "update-from-bundle", "Verify a bundle's release, and begin to install it if it is new")),
		func(_ context.Context, who core.Caller, in *Raw) (api.Offer, error) {
			return system.Upload(who, in.body)
		})
	s.acting(http.MethodPost, "/system/back", "go-back", "Try the older release again, once no task runs", system.GoBack)
	s.acting(http.MethodPost, "/system/restart", "restart", "Interrupt every task, and restart the machine", system.RestartNow)
	s.onPost("/system/reset", "reset", "Erase the box", system.Reset)
	s.acting(http.MethodPost, "/system/recovery-key", "recovery-key", "Get the disk's recovery key", system.RecoveryKey)
	s.acting(http.MethodDelete, "/system/recovery-key", "forget-recovery-key", "Have the box forget the disk's recovery key, once it is saved", system.ForgetKey)
}
