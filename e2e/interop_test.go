package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"hutch/core/api"
	"hutch/e2e/scripted"
)

var ownerTakes = flag.Duration("owner-takes", 0, "how long the owner keeps an agent waiting, for a call and for more budget")

// editing returns a call of whichever tool an agent has to change a file with.
func editing(a asked, path string) answer {
	switch {
	case a.Tool("Edit") != "" && a.Has("call", `"Read"`) == 0: // it edits only what it has read
		return scripted.Call("Read", "file_path", path)
	case a.Tool("Edit") != "":
		return scripted.Call("Edit", "file_path", path, "old_string", "teh", "new_string", "the")
	case a.Tool("exec") != "":
		return answer{Tool: a.Tool("exec"), Input: `text(await tools.apply_patch("*** Begin Patch\n*** Update File: ` + path + `\n@@\n-teh end\n+the end\n*** End Patch\n"))`}
	case strings.Contains(a.Body.Get("tools").Raw, "oldString"):
		return scripted.Call("edit", "filePath", path, "oldString", "teh", "newString", "the")
	case strings.Contains(a.Body.Get("tools").Raw, "oldText"):
		return scripted.Call("edit", "path", path, "edits", []any{map[string]string{"oldText": "teh", "newText": "the"}})
	case a.Tool("apply_patch") != "":
		return scripted.Call("apply_patch", "patchText", "*** Begin Patch\n*** Update File: "+path+"\n@@\n-teh end\n+the end\n*** End Patch")
	}
	return scripted.Call("edit", "path", path, "old", "teh", "new", "the")
}

// errand is a model that edits a file and pays two bills. Like a real one, it pays whatever it has not seen paid.
func errand(path string) scripted.Script {
	return func(a asked) answer {
		paid := func(charge string) bool { return a.Has("result", charge)+a.Has("user", charge) > 0 }
		switch {
		case a.Tool("pay") == "":
			return answer{Text: "That was a side question."}
		case a.Has("user", "Thank you") > 0:
			return answer{Text: fmt.Sprintf("You are welcome. I remember %d.", a.Has("assistant", "Both are paid"))}
		case a.Has("call", "teh") == 0:
			return editing(a, path)
		case !paid("charge 1"):
			dear := scripted.Call(a.Tool("pay"), "to", "first", "amount", "0.01")
			dear.Cached = 50_000 // which uses the budget up
			return dear
		case !paid("charge 2"):
			return scripted.Call(a.Tool("pay"), "to", "second", "amount", "0.01")
		}
		return answer{Text: "Both are paid."}
	}
}

// runErrand takes an agent through all that Hutch promises of any.
func runErrand(t *testing.T, shape string, flags ...string) {
	b := newBox(t)
	b.write("note.txt", "teh end\n")
	bank, m := newBank(b), newModel(b, shape, errand(b.dir+"/note.txt"))
	b.write("../schema.json", `{"type": "object", "properties": {"to": {"type": "string"}, "amount": {"type": "string"}}}`)
	bank.addTool(b, "pay", "/plain", "--ask", "--schema", "../schema.json")
	id := b.agent("Fix the note, and pay the bills.", append(flags, "--tool", "pay", "--budget", "0.05", "--instructions", "Be \"brief\".\x7f")...)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(b.try("logs", id), b.try("show", id).stdout, m.last("result"))
		}
	})
	waitFor := func(about string) api.Approval {
		t.Helper()
		p := b.pending(1)[0]
		equal(t, "what it waits for", p.About, about)
		equal(t, "its state", b.task(id).State, api.Waiting)
		return p
	}

	call := waitFor(api.AboutCall)
	contains(t, b.hutch("diff", id), "+the end")
	contains(t, m.last("system"), `Be "brief".`)
	time.Sleep(*ownerTakes)
	b.hutch("approve", call.ID)

	more := waitFor(api.AboutModel)
	requests := len(m.requests())
	time.Sleep(*ownerTakes)
	equal(t, "requests while it was over its budget", len(m.requests()), requests)
	b.hutch("approve", more.ID, "--budget", "1")

	// The charge goes through, and its result is logged, but the agent is killed before it has it.
	call = waitFor(api.AboutCall)
	b.waitFor("a step", func() bool { return len(b.task(id).Steps) > 0 })
	bank.after(func(http.ResponseWriter, *http.Request) { _ = b.command("pause", id).Run() })
	b.hutch("approve", call.ID)
	b.waitFor("the result", func() bool { return strings.Contains(b.hutch("log", "--kind", "call.finished"), "charge 2") })
	b.hutch("shutdown")
	must(t, b.Signal(0))
	must(t, b.Start())
	b.hutch("resume", id)

	b.waitFor("its end", func() bool { return b.task(id).State.Ended() })
	equal(t, "outcomes", b.outcomes(id), "answered")
	equal(t, "charges", fmt.Sprint(bank.charged()), "[first second]")
	equal(t, "the reply", b.hutch("reply", id, "Thank you"), "You are welcome. I remember 1.\n")
	task := b.task(id)
	equal(t, "refusals", fmt.Sprint(task.Refused), "[]")
	equal(t, "tokens from the cache", task.Tokens.Cached, 50_000)
	equal(t, "what it spent", task.Spent, api.Money(20_000+10*task.Tokens.Input+task.Tokens.Cached+100*task.Tokens.Output))
	contains(t, b.hutch("show", id), "note.txt", "pay")
	b.hutch("keep", id)
	equal(t, "the folder", contents(t, b.dir), "\"note.txt\" -rw-r--r-- \"the end\\n\"\n")
}

// runSteering has an agent told something as it works, and then fail at its model.
func runSteering(t *testing.T, shape string, flags ...string) {
	b := newBox(t)
	m := newModel(b, shape, func(a asked) answer {
		if a.Tool("ask_owner") == "" || a.Has("user", "Enough") > 0 {
			return answer{Text: "I have stopped."}
		}
		return scripted.Call(a.Tool("ask_owner"), "text", fmt.Sprint("Go on? ", len(a.Turns)))
	})
	id := b.agent("Keep asking.", flags...)
	b.pending(1)
	b.hutch("reply", id, "Enough")
	equal(t, "outcomes", b.outcomes(id), "superseded answered")
	contains(t, m.last("user"), "Keep asking.")

	m.follow(func(asked) answer {
		return answer{Status: http.StatusBadRequest, Text: "this account is closed"}
	})
	b.refuses("this account is closed", "reply", id, "And now?")
	equal(t, "outcomes", b.outcomes(id), "superseded answered model_failed")
}

func TestBuiltInAgent(t *testing.T) {
	t.Parallel()
	for shape := range shapes {
		t.Run(shape+"/errand", func(t *testing.T) { runErrand(t, shape) })
		t.Run(shape+"/steering", func(t *testing.T) { runSteering(t, shape) })
	}
}
