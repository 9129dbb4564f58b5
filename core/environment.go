package core

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hutch/core/api"
	"hutch/core/record"
	"hutch/internal/inside"
	"hutch/tasks"
	"hutch/tasks/folder"
	"hutch/tasks/rootfs"
	"hutch/tasks/wire"
)

func slotCaps(c api.Caps) tasks.Caps {
	return tasks.Caps{Memory: c.Memory, Pids: c.Pids, MilliCPUs: c.MilliCPUs, Disk: c.Disk}
}

// startOrder is the order that runs t's command. Given holds its --env variables.
func startOrder(t *record.Task, given []api.Text) *wire.Start {
	start := &wire.Start{
		Args: api.Convert[string](t.Command), Env: environment(t, given), Dir: t.At(), Combined: t.Combined,
		Stdin: t.Stdin, Clock: clock(t),
	}
	if t.Agent != nil { // it gets its prompt from the core, and is never a program of the workspace's
		start.Args = []string{agentPath}
	}
	if term := t.Terminal; term != nil {
		start.Terminal = &wire.Terminal{Stdin: term.Stdin, Stderr: term.Stderr, Size: wire.Size(term.Size)}
	}
	return start
}

func environment(t *record.Task, given []api.Text) []string {
	const proxyURL, direct = inside.ProxyURL, "localhost,127.0.0.1,::1"
	env := map[string]string{
		"HOME": rootfs.Home, "USER": rootfs.User, "LOGNAME": rootfs.User, "PWD": t.At(),
		"LANG": "C.UTF-8", "HUTCH_TASK": cmp.Or(t.For, t.ID), "HUTCH_MCP_URL": inside.MCPURL,
		"HTTP_PROXY": proxyURL, "HTTPS_PROXY": proxyURL, "NO_PROXY": direct,
		"http_proxy": proxyURL, "https_proxy": proxyURL, "no_proxy": direct,
		"CARGO_NET_GIT_FETCH_WITH_CLI": "true", // with a proxy named, cargo's own git sends no credentials
	}
	maps.Copy(env, rootfs.TrustVariables)
	if _, model, has := strings.Cut(t.Model, "/"); has { // the providers' SDKs want some key, and the gateway ignores it
		maps.Copy(env, map[string]string{
			"HUTCH_MODEL": model, "ANTHROPIC_BASE_URL": inside.ModelURL, "OPENAI_BASE_URL": inside.ModelURL + "/v1", "ANTHROPIC_API_KEY": "hutch", "OPENAI_API_KEY": "hutch",
		})
	}
	if t.Agent != nil {
		env[api.WorkspaceVariable] = t.At()
	}
	if t.Payload {
		env[api.PayloadVariable] = payloadPath
	}
	if t.Serves != "" {
		env[api.AppVariable] = inside.AppURL
	}
	set := func(variables []api.Text) {
		for _, v := range variables {
			name, value, _ := strings.Cut(string(v), "=")
			env[name] = value
		}
	}
	set(t.Ambient)
	env["PATH"] = searchPath(t, env["PATH"])
	set(given)
	maps.Copy(env, t.Secrets)
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// searchPath is the caller's PATH as far as the task can see it, then the usual places.
func searchPath(t *record.Task, callers string) string {
	usual := []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}
	if _, err := os.Stat("/usr/local/go/bin"); err == nil { // which sudo drops from PATH
		usual = append(usual, "/usr/local/go/bin")
	}
	usual = append(usual, rootfs.Bin)
	visible := append([]api.Text{"/usr", api.Text(t.At())}, t.Read...)
	var dirs []string
	for _, dir := range append(filepath.SplitList(callers), usual...) {
		dir = filepath.Clean(dir)
		seen := slices.ContainsFunc(visible, func(top api.Text) bool { return folder.Within(dir, string(top)) })
		if (seen || slices.Contains(usual, dir)) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, ":")
}
