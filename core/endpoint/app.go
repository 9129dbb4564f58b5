package endpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	"hutch/core/api"
	"hutch/internal/fault"
)

// App is what an app may ask of the core. It is refused whatever is nil.
type App struct {
	Start  func(context.Context, api.AppTask) (api.Fired, error)
	Task   func(ctx context.Context, id string) (api.Glimpse, error)
	Events func(ctx context.Context, after int64, each func(api.Glimpse) error) error
	// Caller returns the task that has made a call which is under way.
	Caller func(key string) (Caller, error)
}

// Caller is what a task sees, for an app that it calls.
type Caller interface {
	Scope() api.Scope
	// Files and Tasks yield each one's id and stamp or, of those that are named, its text.
	Files(named []api.Text, each func(api.Document) error) error
	Tasks(named []api.Text, each func(api.Document) error) error
}

func (e *endpoint) routeApp(mux *http.ServeMux) {
	app := e.App
	route := func(method, path, power string, has bool, do http.HandlerFunc) {
		mux.HandleFunc(method+" /v1/app"+path, func(w http.ResponseWriter, r *http.Request) {
			if has {
				do(w, r)
				return
			}
			why := "that is only for an app whose manifest has " + power + " in its may"
			e.Refused(method+" /v1/app"+path, why)
			answer(w, nil, fault.Denied.Errorf("%s", why))
		})
	}
	route("POST", "/tasks", api.StartTasks, app.Start != nil, handle(app.Start))
	route("GET", "/tasks/{id}", api.StartTasks, app.Task != nil, func(w http.ResponseWriter, r *http.Request) {
		seen, err := app.Task(r.Context(), r.PathValue("id"))
		answer(w, seen, err)
	})
	route("GET", "/events", api.FollowEvents, app.Events != nil, func(w http.ResponseWriter, r *http.Request) {
		after, err := strconv.ParseInt(cmp.Or(r.FormValue("after"), "-1"), 10, 64)
		if err != nil {
			answer(w, nil, fault.Invalid.Errorf("after takes the seq of an event"))
			return
		}
		flush := http.NewResponseController(w).Flush
		_ = flush() // the app may be gone
		lines(w, func(write func(api.Glimpse) error) error {
			return app.Events(r.Context(), after, func(g api.Glimpse) error { return cmp.Or(write(g), flush()) })
		})
	})
	route("GET", "/calls/{key}", api.ReadCaller, app.Caller != nil, func(w http.ResponseWriter, r *http.Request) {
		if caller, err := app.Caller(r.PathValue("key")); err != nil {
			answer(w, nil, err)
		} else {
			answer(w, caller.Scope(), nil)
		}
	})
	for path, list := range map[string]func(Caller, []api.Text, func(api.Document) error) error{"files": Caller.Files, "tasks": Caller.Tasks} {
		route("POST", "/calls/{key}/"+path, api.ReadCaller, app.Caller != nil, func(w http.ResponseWriter, r *http.Request) {
			var named []api.Text
			lines(w, func(write func(api.Document) error) error {
				caller, err := app.Caller(r.PathValue("key"))
				if err == nil && json.NewDecoder(r.Body).Decode(&named) != nil {
					err = fault.Invalid.Errorf("send a JSON list of ids, or [] to list them")
				}
				if err != nil {
					return err
				}
				return list(caller, named, write)
			})
		})
	}
}

// lines answers with JSON Lines.
func lines[T any](w http.ResponseWriter, fill func(write func(T) error) error) {
	out := &tracked{Writer: w}
	encoder := json.NewEncoder(out)
	out.finish(w, fill(func(line T) error { return encoder.Encode(line) }))
}
