package server

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"hutch/core"
	"hutch/core/api"
)

type restored struct {
	Cookie []http.Cookie `header:"Set-Cookie"`
	Body   api.Backup
}

func (s *Server) routeBackups() {
	backups := s.box.Backups
	s.onPost("/backups", "begin-backup", "Agree to a backup of the whole box; it takes root, and a fresh sign-in or a passkey", backups.Begin)
	s.stream(operation(http.MethodGet, "/backups/{name}", "fetch-backup", "Download a backup that was agreed to"), "application/octet-stream",
		func(ctx context.Context, who core.Caller, in *Named, out *sink) error {
			out.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="hutch-%s-%s.age"`, s.box.Ledger.Box, time.Now().Format(time.DateOnly)))
			return backups.Write(who, in.Name, patient{out, ctx})
		})
	s.onPost("/restores", "begin-restore", "Agree to restore a backup to this box, which is new; it takes root, and a fresh sign-in or a passkey", backups.BeginRestore)
	s.register(takingBytes(operation(http.MethodPost, "/restores/{name}", "restore", "Upload the backup of a restore that was agreed to; the core then starts again, as that box")),
		func(ctx context.Context, who core.Caller, in *struct {
			Named
			Raw
		}) (*restored, error) {
			made, err := backups.Restore(who, in.Name, in.body)
			return &restored{s.CookieFor(ctx, made.Box), made}, err
		})
}
