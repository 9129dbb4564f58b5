package e2e

import (
	"fmt"
	"syscall"
	"testing"

	"hutch/core/api"
)

func TestTaskResumesFromItsLastStepAfterAPowerCut(t *testing.T) {
	d := onItsOwnDisk(t)
	bank := newBank(d.box)
	bank.addTool(d.box, "pay", "/plain", "--ask")
	stepping := d.start(`
		token=$(hutch step first -- sh -c 'echo first >> file; echo first >> ~/file; head -c 8 /dev/urandom | od -An -tx1 | tee token')
		hutch step again -- sh -c 'echo again >> file; exit 3' || echo "status $?"
		hutch step again -- sh -c 'echo again >> file'
		hutch step last -- sh -ec "echo last >> file; sync; $A; $B"
		test "$token" = "$(cat token)"; cat file ~/file`, "--tool", "pay", "-e", "A="+pay("pay", "a", "0.25"), "-e", "B="+pay("pay", "b", "0.25"))
	d.hutch("approve", d.pending(1)[0].ID)
	d.waitForOutput(stepping, "charge 1")
	asked := d.pending(1)[0]
	plain := d.start(`echo run >> runs; sync; cat runs; test "$(wc -l < runs)" = 2 || sleep 600`)
	d.waitForOutput(plain, "run")
	d.cutPower()

	equal(t, "what is pending", d.pending(1)[0].ID, asked.ID)
	d.hutch("approve", asked.ID)
	contains(t, d.output(stepping), "status 3\ncharge 1\nstatus 3\ncharge 1\ncharge 2\nfirst\nagain\nagain\nlast\nfirst\n", "the step first has been done")
	equal(t, "charges", fmt.Sprint(bank.charged()), "[a b]")
	equal(t, "its state", d.task(stepping).State, api.Done)
	contains(t, d.hutch("show", stepping), "after the step again (status 3)")
	contains(t, d.hutch("diff", stepping, "--at", "1"), "+first")

	equal(t, "a plain command", d.task(plain).State, api.Interrupted)
	d.hutch("resume", plain)
	d.hutch("wait", plain)
	contains(t, d.hutch("diff", plain), "+run\n+run\n")
}

func TestTaskThatRunsAgainPaysOnce(t *testing.T) {
	b := newBox(t)
	bank := newBank(b)
	bank.addTool(b, "pay", "/plain")
	id := b.start(pay("pay", "same", "0.10")+"; "+pay("pay", "same", "0.10")+`
		hutch call pay "{\"to\": \"$(date +%N)\", \"amount\": 0.1}" || true; hutch ask 'Go on?'; `+pay("pay", "same", "0.10"), "--tool", "pay")
	b.pending(1)
	must(t, b.Signal(syscall.SIGINT))
	must(t, b.Start())
	b.pending(0)
	b.hutch("resume", id)
	changed := b.pending(1)[0]
	equal(t, "why a call with other input asks", reasons(changed), "diverged ")
	b.hutch("deny", changed.ID)
	b.hutch("approve", b.pending(1)[0].ID) // the question
	b.hutch("approve", b.pending(1)[0].ID) // and a new call, which might still be that one
	contains(t, b.output(id), "charge 1\ncharge 2\ncharge 3\ncharge 1\ncharge 2\ncharge 4\n")
}

func TestStepsOfOneNameAreToldApartByTheirCommands(t *testing.T) {
	b := newBox(t)
	bank := newBank(b)
	bank.addTool(b, "pay", "/plain")
	b.write("due/a", "", "due/b", "", "due/c", "", "pay", `hutch call pay "{\"to\": \"$1\", \"amount\": 0.1}"; rm $1`)
	id := b.start(`for f in due/*; do hutch step pay -- sh -e pay $f; [ $f != due/b ] || hutch ask 'Go on?'; done`, "--tool", "pay")
	b.pending(1)
	must(t, b.Signal(syscall.SIGINT))
	must(t, b.Start())
	b.hutch("resume", id)
	b.hutch("wait", id)
	equal(t, "charges", fmt.Sprint(bank.charged()), "[due/a due/b due/c]")
}
