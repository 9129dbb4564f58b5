// Package core is the service behind every interface. It owns each task's life
// and makes every access check, and logs each change before acting on it.
//
// Box wires the services together, and each has the file of its name. The rest are grouped by what they serve:
//
//   - A task's life: create.go and validate.go accept it, the roster holds its run, launch.go gives that a
//     slot, run_watch.go follows it, and outcome.go ends it. recover.go takes runs over from an earlier core.
//   - What a task can ask for: taskendpoint.go leads to its desk, with model.go, builtins.go and children.go.
//   - Its files: files.go opens them; review.go, changes.go and keeping.go are diff, keep and undo.
//   - MCP servers and apps: toolserver*.go is what they share, beside connections.go and app*.go.
//   - A fleet: hub_*.go and posting*.go run on the hub, where a posting is the run of a task that is
//     away. worker_*.go run on a worker, where that task is a guest.
package core
