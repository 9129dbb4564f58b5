package e2e

import (
	"fmt"
	"strings"
	"testing"

	"hutch/core/api"
	"hutch/e2e/scripted"
)

func TestProfileGivesAndBlocks(t *testing.T) {
	root := newBox(t)
	b, bob := root.as(aliceUID), root.as(bobUID)
	b.write("src/lib/code", "fixed\n", "payroll/june", "secret\n")
	port, reached := serve(t, "127.0.0.2", false)
	newBank(b).addTool(b, "pay", "/plain")
	m := newModel(b, "chat", inTurn(
		shell(`cat payroll/june; echo x > src/lib/code; rm -r src; mv src old; ln src/lib/code link; curl -s http://other.test:`+port+`; touch docs`),
		scripted.Call("save_notes", "notes", "The docs are in docs.")))
	b.hutch("profile", "set", "writer", "-w", ".", "--instructions", "Write well.", "--budget", "2", "--allow", "lan:other.test:"+port,
		"--read-only", "src/lib", "--block-path", "payroll", "--block-host", "other.test", "--block-tool", "pay,delegate")
	b.refuses("not a tool that can be blocked", "profile", "set", "other", "--block-tool", "shell")
	b.refuses("cannot take that from a profile", "agent", "--profile", "writer", "--keep=false", "Write.")
	elsewhere := b.in("/")
	id := elsewhere.agent("Write.", "--profile", "writer", "--delegate")
	equal(t, "outcomes", b.outcomes(id), "answered")
	equal(t, "a blocked tool", m.requests()[0].Tool("delegate"), "")
	contains(t, m.last("system"), "Write well.")
	task := b.task(id)
	equal(t, "what it did", fmt.Sprint(task.Changed.Total(), task.Changed.First[0].ID, task.Caps.Budget, reached.Load()), "1docs$2.00 0")
	equal(t, "whether it saw the payroll", strings.Contains(m.last("result"), "secret"), false)

	equal(t, "its notes", b.hutch("profile", "notes", "writer"), "The docs are in docs.\n")
	b.feed("\ufeffThey have moved.\r\n", "profile", "notes", "writer", "-")
	m.follow(inTurn(shell("sleep 600")))
	id = b.agent("Again.", "--profile", "writer")
	b.waitFor("its request", func() bool { return len(m.requests()) == 1 })
	contains(t, m.last("system"), "earlier tasks\n\nThey have moved.\n")

	b.refuses("block", "revoke", id, "deny:other.test")
	b.refuses("is blocked", "agent", "--profile", "writer", "--tool", "pay", "Pay.")
	b.refuses("is blocked", "fork", id, "--tool", "pay", "--", "true")
	b.refuses("always hidden", "agent", "--profile", "writer", "--unhide", "payroll", "Look.")
	b.refuses("hidden", "agent", "--profile", "writer", "--read", "payroll", "Look.")
	b.refuses("would go round", "agent", "--profile", "writer", "--provider-tools", "Fetch.")
	bob.refuses("is alice's", "agent", "--profile", "writer", "Write.")
	bob.refuses("is alice's", "profile", "rm", "writer")
	b.hutch("profile", "rm", "writer")
	equal(t, "profiles", len(decode[[]api.Profile](b, "profile", "ls")), 0)
}

func TestDraftStartsLater(t *testing.T) {
	b := newBox(t)
	m := newModel(b, "chat", inTurn(shell("cat later")))
	b.hutch("profile", "set", "helper", "--instructions", "Old words.")
	id := strings.TrimSpace(b.hutch("agent", "--draft", "--profile", "helper", "Read it."))
	dropped := strings.TrimSpace(b.sh("true", "--draft"))
	equal(t, "tasks", len(decode[[]api.Task](b, "ls")), 0)
	b.write("later", "written since")
	b.hutch("profile", "set", "helper", "--instructions", "New words.")
	b.crash()
	contains(t, b.hutch("draft", "ls"), id, "helper", "'Read it.'", dropped)

	equal(t, "the task", b.in("/").hutch("draft", "start", id[:6]), id+"\n")
	equal(t, "outcomes", b.outcomes(id), "answered")
	contains(t, m.last("system")+m.last("result"), "New words.", "written since")
	b.refuses("no one draft", "draft", "start", id)
	b.hutch("draft", "rm", dropped)
	equal(t, "drafts", len(decode[[]api.Draft](b, "draft", "ls")), 0)
}

// A member could otherwise have root read any file for them.
func TestMembersWorkNeverGetsRootsRights(t *testing.T) {
	root := newBox(t)
	alice := root.as(aliceUID)
	root.hutch("profile", "set", "nightly", "-w", ".")
	root.hutch("trigger", "add", "nightly", "--cron", "@yearly", "--profile", "nightly", "--", "true")
	root.hutch("profile", "rm", "nightly")
	alice.hutch("profile", "set", "nightly", "-w", ".")
	root.refuses("is alice's", "trigger", "run", "nightly")
	root.hutch("profile", "set", "nightly", "-w", alice.dir)
	equal(t, "whose it is", decode[[]api.Profile](root, "profile", "ls")[0].User, "alice")
	root.done("true")
	root.refuses("you may not write to it", "run", "--profile", "nightly", "-w", ".", "--", "true")
	root.sh("true", "--profile", "nightly")
	equal(t, "root's last task", root.task("last").Profile, "nightly")

	root.host("echo secret > private; chmod 600 private")
	alice.write("data", "hers")
	alice.hutch("profile", "set", "nightly", "-w", ".", "--read", "data")
	draft := strings.TrimSpace(alice.sh("cat data", "--draft", "--read", "data"))
	outside := root.as(aliceUID)
	outside.write("data", "hers")
	task := alice.done("cat "+outside.dir+"/data", "--read", outside.dir+"/data")
	equal(t, "root's fork", root.hutch("fork", task, "--", "cat", outside.dir+"/data"), "hers")
	for _, folder := range []*box{alice, outside} {
		folder.host("ln -sf " + root.dir + "/private data")
	}
	root.refuses("permission denied", "run", "--profile", "nightly", "--", "true")
	root.refuses("permission denied", "draft", "start", draft)
	root.refuses("permission denied", "fork", task, "--", "true")
	root.hutch("draft", "rm", draft)
	root.hutch("profile", "rm", "nightly")
}

func TestDraftOutlastsAStartThatFails(t *testing.T) {
	b := newBox(t, "--max-workspace", "16M")
	id := strings.TrimSpace(b.sh("echo $WORD", "--draft", "--env", "WORD=kept"))
	b.host("head -c 20M /dev/urandom > large")
	b.refuses("large", "draft", "start", id)
	b.host("rm large")
	b.hutch("draft", "start", id)
	b.waitForOutput(id, "kept")
}

func TestReadOnlyFolderShowsWhatIsReadBelowIt(t *testing.T) {
	b := newBox(t)
	b.write("data/big/file", "content\n", "data/config", "")
	b.refuses("not in the workspace", "profile", "set", "reader", "--read-only", "../data")
	for _, path := range []string{"data", "data/config"} {
		b.hutch("profile", "set", "reader", "--read", "data/big", "--read-only", path)
		equal(t, "below "+path, b.sh("cat data/big/file; ! touch data/big/new 2>/dev/null && ! touch data/config 2>/dev/null", "--profile", "reader"), "content\n")
	}
}
