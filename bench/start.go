package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"hutch/core/api"
	"hutch/e2e/rig"
)

const (
	// rest lets each contender's teardown, and the parking of a new slot, finish.
	rest       = 100 * time.Millisecond
	backToBack = 500
)

func benchStart(scratch string) {
	folders := make([]string, 2)
	for i := range folders {
		folders[i] = filepath.Join(scratch, fmt.Sprint("folder", i))
		check(os.Mkdir(folders[i], 0o755))
	}
	work := folders[0]
	box := must(rig.NewBox())
	defer remove(box)
	cold := must(rig.NewBox("--parked", "0"))
	defer remove(cold)
	fresh := must(rig.NewBox())
	defer remove(fresh)

	hutch := func(name string, b *rig.Box, folder func() string, program ...string) *contender {
		args := append([]string{"run", "--"}, program...)
		return &contender{name: name, run: command(func() *exec.Cmd { return b.Command(folder(), args...) })}
	}
	same, turn := func() string { return work }, 0
	parked := hutch("hutch run", box, same, "/bin/true")
	byAPI := &contender{name: "Hutch's API", run: func() { runByAPI(box, runTrue(work)) }}
	entrants := []*contender{
		parked,
		hutch("hutch run, another folder each time", fresh, func() string { turn++; return folders[turn%2] }, "/bin/true"),
		hutch("hutch run, no slot parked", cold, same, "/bin/true"),
		byAPI,
	}
	peers := peersFor(scratch, work)
	entrants = append(entrants, peers.bubblewrap, peers.crun, peers.runc, peers.podman, peers.srt,
		&contender{name: "no isolation", run: command(func() *exec.Cmd { return exec.Command("/bin/true") })})
	race(*rounds, rest, entrants...)
	report("Running /bin/true, from spawn to exit", entrants...)
	target(parked, peers.bubblewrap, 1)
	target(parked, peers.crun, 0.5)
	target(byAPI, peers.bubblewrap, 0.5)
}

// benchRow gives each contender one long turn, so that no pause lets Hutch park slots.
func benchRow(scratch string) {
	work := filepath.Join(scratch, "row")
	check(os.Mkdir(work, 0o755))
	box := must(rig.NewBox())
	defer remove(box)
	peers := peersFor(work+"-peers", work)
	var rows []*contender
	for _, c := range []*contender{
		{name: "hutch run", run: hutchIn(box, work, "run", "--", "/bin/true")}, {name: "Hutch's API", run: func() { runByAPI(box, runTrue(work)) }},
		peers.crun, peers.bubblewrap,
	} {
		quiet()
		row := &contender{name: c.name}
		for range backToBack {
			row.samples = append(row.samples, c.once())
		}
		rows = append(rows, row)
	}
	report(fmt.Sprint("Each of ", backToBack, " back to back"), rows...)
	for _, row := range rows {
		fmt.Printf("  %s: %.0f a second\n", row.name, backToBack/row.total().Seconds())
	}
	for _, ours := range rows[:2] {
		verdict(ours, rows[2], ours.total().Seconds()/rows[2].total().Seconds(), 1)
	}
}

func runTrue(folder string) api.NewTask {
	return api.NewTask{Command: []api.Text{"/bin/true"}, Workspace: api.Text(folder)}
}

func runByAPI(b *rig.Box, task api.NewTask) {
	output := must(b.Run(task, func() {}))
	defer output.Close()
	for status := -1; ; {
		f, err := output.Next()
		if errors.Is(err, io.EOF) && status == 0 {
			return
		}
		check(err)
		status = int(f.Data()[0])
	}
}

type peers struct{ bubblewrap, crun, runc, podman, srt *contender }

// peersFor sets each peer up as near to a task as it comes: new namespaces, the
// system's programs read-only, the folder, and caps where it has them.
func peersFor(scratch, work string) peers {
	root := filepath.Join(scratch, "rootfs")
	for _, dir := range []string{"usr", "proc", "dev", "sys", "tmp", "etc", work} {
		check(os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	bwrap := []string{
		"--unshare-all", "--die-with-parent", "--new-session", "--clearenv", "--ro-bind", "/usr", "/usr",
		"--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", work, work, "--chdir", work,
	}
	for _, link := range []string{"bin", "lib", "lib64"} {
		check(os.Symlink("usr/"+link, filepath.Join(root, link)))
		bwrap = append(bwrap, "--symlink", "usr/"+link, "/"+link)
	}
	writeBundle(scratch, work)
	settings := filepath.Join(scratch, "srt.json")
	check(os.WriteFile(settings, []byte(`{"network": {"allowedDomains": [], "deniedDomains": []},
		"filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}`), 0o644))

	peer := func(name string, every int, program string, args ...string) *contender {
		path := must(exec.LookPath(program))
		return &contender{name: name, every: every, run: command(func() *exec.Cmd {
			cmd := exec.Command(path, args...)
			cmd.Dir = work
			return cmd
		})}
	}
	runtime := func(name string) *contender {
		return peer(name, 1, name, "--root", filepath.Join(scratch, name), "run", "--bundle", scratch, "hutch-bench")
	}
	podman := strings.Fields("--storage-driver vfs --cgroup-manager cgroupfs --events-backend none run --rm --network none " +
		"--memory 2g --pids-limit 512 --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 -v /usr:/usr:ro")
	for _, dir := range []string{"root", "runroot", "tmpdir"} {
		podman = append([]string{"--" + dir, filepath.Join(scratch, "podman", dir)}, podman...)
	}
	return peers{
		bubblewrap: peer("bubblewrap", 1, "bwrap", append(bwrap, "/bin/true")...),
		crun:       runtime("crun"),
		runc:       runtime("runc"),
		podman:     peer("podman", 5, "podman", append(podman, "-v", work+":"+work, "--rootfs", root+":O", "/bin/true")...),
		srt:        peer("sandbox-runtime", 5, "srt", "--settings", settings, "--", "/bin/true"),
	}
}

// writeBundle adapts runc's default configuration, which has no syscall filter.
func writeBundle(dir, work string) {
	check(exec.Command("runc", "spec", "--bundle", dir).Run())
	path := filepath.Join(dir, "config.json")
	type object = map[string]any
	var spec object
	check(json.Unmarshal(must(os.ReadFile(path)), &spec))
	process := spec["process"].(object)
	process["terminal"], process["args"], process["cwd"] = false, []string{"/bin/true"}, work
	resources := spec["linux"].(object)["resources"].(object)
	resources["memory"], resources["pids"] = object{"limit": 2 << 30}, object{"limit": 512}
	spec["mounts"] = append(spec["mounts"].([]any),
		object{"source": "/usr", "destination": "/usr", "options": []string{"bind", "ro"}},
		object{"source": work, "destination": work, "options": []string{"bind"}})
	check(os.WriteFile(path, must(json.Marshal(spec)), 0o644))
}
