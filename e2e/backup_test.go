package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"hutch/client"
	"hutch/core/api"
	"hutch/e2e/rig"
)

const passphrase = "hay, clover and a carrot"

// successor shuts the box down, and returns a new one for the same user and folder.
func (b *box) successor(flags ...string) *box {
	b.t.Helper()
	must(b.t, b.Signal(syscall.SIGINT))
	return startBox(b.t, flags...).in(b.dir)
}

func (b *box) restore(file string) result {
	b.t.Helper()
	return b.feed(passphrase+"\r\n", "restore", file)
}

func TestBackupUnderLoadRestoresTheSameBox(t *testing.T) {
	b := newBox(t, "--listen", ":0")
	bank, file := newBank(b), filepath.Join(newFolder(t), "box.age")
	bank.addTool(b, "pay", "/plain")
	b.storeKey()
	phone, token := b.device(api.Approver), b.token("viewer")
	b.write("list", "hay\n\n\n\n\noats\n", "old/a", "a", "gone", "x")
	b.host(`head -c 8M /dev/urandom > large`)
	b.hutch("workspace", "import", "shop", b.dir)
	b.enablePuppet("notes", "")
	b.hutch(calling("notes.sh", `{"sh": "echo stored > ~/note"}`)...)
	m := newModel(b, "chat", inTurn(shell("echo 1 > one"), shell("echo 2 > two")))
	b.hutch("profile", "set", "p", "-w", "shop")
	b.hutch("trigger", "add", "hook", "--webhook", "github", "--profile", "p", "Label the issue")

	first, second := b.done(`sed -i s/hay/clover/ list`, "--keep"), b.done(`sed -i s/oats/rye/ list`, "--keep")
	undone := b.done(`echo no > list`, "-w", "shop", "--keep")
	b.hutch("undo", undone)
	odd := b.done(`python3 -c 'import os; os.rename("old", "new")'; rm gone; ln -s list link; printf '\377' > $(printf 'a\377'); truncate -s 100G /tmp/sparse; ln list /tmp/x || ln list hard; echo $A`, "-e", "A=b")
	agent := b.agent("count", "-w", "shop")
	b.hutch("wait", agent)
	for i := range 5 { // each has a base of its own
		b.done(fmt.Sprint(`echo more > file`, i), "--keep")
	}
	settled := decode[[]api.Task](b, "ls")
	describe := func(b *box) (text string) {
		for _, task := range settled {
			text += b.hutch("show", task.ID, "--json") + b.hutch("diff", task.ID) + b.hutch("logs", task.ID)
		}
		for _, list := range []string{"vault", "profile", "tool", "provider", "trigger"} {
			text += strings.ReplaceAll(b.hutch(list, "ls", "--json"), b.stranger().url, "")
		}
		return text + b.hutch("diff", agent, "--at", "2") + b.hutch("conversation", agent) + b.hutch("log", "key") +
			b.hutch("device", "ls", "--json") + b.hutch("token", "ls", "--json")
	}
	settled = slices.DeleteFunc(settled, func(task api.Task) bool { return task.Serves != "" })
	before, fingerprint := describe(b), decode[api.Invitation](b, "pair").Fingerprint

	// Meanwhile one task waits between its steps, and others are kept, undone and removed.
	b.hutch("workspace", "create", "busy")
	stepper := b.start(`hutch step a -- sh -c 'echo a > a; `+strings.ReplaceAll(pay("pay", "farm", "0.10"), "'", `'\''`)+`'; echo half > b; hutch ask go; cat a`, "-w", "shop", "--tool", "pay")
	b.pending(1)
	var (
		load   sync.WaitGroup
		rounds atomic.Int64
	)
	stop := make(chan struct{})
	for range 2 {
		load.Go(func() {
			for i := 0; ; i++ {
				select {
				case <-stop:
					return
				default:
				}
				out, _ := b.command(script(`mkdir $HUTCH_TASK; for n in $(seq 20); do echo $n > $HUTCH_TASK/$n; done; echo $HUTCH_TASK`, "-w", "busy", "--keep")...).Output()
				for _, verb := range []string{"undo", "rm"}[:i%3] {
					_ = b.command(verb, strings.TrimSpace(string(out))).Run() // what comes of it is checked after the restore
				}
				rounds.Add(1)
			}
		})
	}
	b.waitFor("some load", func() bool { return rounds.Load() > 6 })
	made := b.feed(passphrase, "backup", file)
	close(stop)
	load.Wait()
	equal(t, "the backup's status: "+made.stderr, made.status, 0)
	if info, err := os.Stat(file); err != nil || info.Size() > 28<<20 || info.Mode() != 0o600 {
		t.Errorf("the backup should be private, and have the large file once for each of two folders and one workspace: %v %v", info, err)
	}

	b = b.successor("--listen", ":0")
	contains(t, b.restore(file).stdout, "verified")
	equal(t, "the box", describe(b), before)
	equal(t, "its certificate", decode[api.Invitation](b, "pair").Fingerprint, fingerprint)
	contains(t, b.hutch("log", "verify"), "events")
	for _, d := range []device{phone, token} {
		d.url = b.stranger().url
		d.expect(http.StatusOK, "GET /v1/tasks/"+first, "")
	}
	var kept []string
	for _, task := range decode[[]api.Task](b, "ls", "--all") {
		if task.Workspace == "busy" && b.try("wait", task.ID).status == 0 && b.task(task.ID).Changes == api.Kept {
			kept = append(kept, task.ID)
		}
	}
	slices.Sort(kept)
	equal(t, "the busy workspace", b.sh(`ls; find . -type f | wc -l`, "-w", "busy"), strings.Join(append(kept, fmt.Sprint(20*len(kept))), "\n")+"\n")
	for _, id := range kept {
		b.hutch("undo", id)
	}
	equal(t, "the busy workspace with all undone", b.sh(`ls`, "-w", "busy"), "")

	b.hutch("undo", first)
	equal(t, "the folder without one of two kept tasks", b.read("list"), "hay\n\n\n\n\nrye\n")
	b.hutch("undo", second)
	b.hutch("redo", undone)
	b.hutch("keep", odd)
	equal(t, "what was kept and redone", b.read("new/a")+b.read("a\xff")+b.sh(`cat list`, "-w", "shop")+b.hutch("fork", odd, "--", "sh", "-c", "echo $A"), "a\xffno\nb\n")
	equal(t, "the app's storage", b.hutch(calling("notes.sh", `{"sh": "cat ~/note"}`)...), "stored\n")
	m.follow(inTurn())
	b.hutch("reply", agent, "more") // which takes the provider's key
	contains(t, m.last("user"), "more")
	equal(t, "the task that ran", b.task(stepper).State, api.Interrupted)
	b.hutch("resume", stepper)
	b.hutch("approve", b.pending(1)[0].ID)
	contains(t, b.output(stepper), "a\n")
	equal(t, "charges", len(bank.charged()), 1)
}

func TestBackupHoldsStillForASlowReader(t *testing.T) {
	b := newBox(t)
	b.host(`head -c 16M /dev/urandom > large; age-keygen -o ../key 2>/dev/null; sed -i 's/$/\r/' ../key`)
	b.hutch("workspace", "import", "w", b.dir)
	removed, resumed := b.done(`echo removed > file`, "-w", "w"), b.start(`echo run >> runs; echo ready; [ $(wc -l < runs) = 2 ] || sleep 600`)
	b.waitForOutput(resumed, "ready")
	must(t, errors.Join(b.Signal(syscall.SIGINT), b.Start()))
	recipient := strings.TrimSpace(b.host(`tr -d '\r' < ../key | age-keygen -y`))
	agreed, err := b.Call[api.Transfer](client.Post, "/backups", api.NewBackup{To: []string{recipient}})
	must(t, err)
	archive, err := b.Open(client.Get, "/backups/"+agreed.ID, nil)
	must(t, err)
	b.hutch("rm", "--force", removed)
	b.hutch("workspace", "rm", "w")
	b.hutch("resume", resumed)
	b.hutch("wait", resumed)
	b.refuses("under way", "backup", "--to", recipient, "../second")
	data, err := io.ReadAll(archive)
	must(t, errors.Join(err, os.WriteFile(b.dir+"/../box.age", data, 0o600)))
	b.host(`tr -d '\r' < ../key > ../clean; age -d -i ../clean ../box.age > /dev/null; ! ls ../second* ../.second* 2>/dev/null`)

	b = b.successor()
	b.hutch("restore", "../box.age", "--identity", "../key")
	contains(t, b.hutch("diff", removed), "+removed")
	equal(t, "the task that has run again since", b.hutch("logs", resumed)+fmt.Sprint(strings.Count(b.hutch("diff", resumed), "+run")), "ready\n1")
	equal(t, "the workspace", b.sh(`sha256sum large`, "-w", "w"), b.host(`sha256sum large`))
}

func TestRestoreRefusesAndChangesNothing(t *testing.T) {
	b := newBox(t)
	b.host(`head -c 1M /dev/urandom > large; age-keygen -o ../key 2>/dev/null`)
	id := b.done(`echo > file`)
	b.as(aliceUID).refuses("only root may", "backup", "--to", strings.TrimSpace(b.host(`age-keygen -y ../key`)), "mine")
	b.refuses("not an age recipient", "backup", "--to", "AGE-SECRET-KEY-1", "../good")
	b.refuses("there is no passphrase", "backup", "../good")
	contains(t, b.feed("short", "backup", "../good").stderr, "at least 8")
	b.host(`HUTCH_BACKUP_PASSPHRASE=$1 hutch backup ../good; hutch backup --to "$(age-keygen -y ../key)" ../keyed; cd ..
		head -c -1 keyed > cut; head -c 500000 keyed > half; cp keyed flipped; printf 'xyz' | dd of=flipped bs=1 seek=700000 conv=notrunc 2>/dev/null; cat keyed key > longer; : > empty
		age -r "$(age-keygen -y key)" -o other project/large`, passphrase)
	contains(t, b.restore("../good").stderr, "is in use")
	b.task(id)

	// A log that has been changed is copied as it is, and refused.
	b.host(`at=$(grep -abo 'task.ended' "$HUTCH_HOME/log.jsonl" | head -1 | cut -d: -f1); put() { printf $1 | dd of="$HUTCH_HOME/log.jsonl" bs=1 seek=$at conv=notrunc 2>/dev/null; }
		put X; hutch backup --to "$(age-keygen -y ../key)" ../forged; put t`)

	b = b.successor()
	state := func() string { return b.hutch("log", "--json") + b.host(`ls "$HUTCH_HOME"`) }
	b.hutch("log", "verify")
	before := state()
	for file, why := range map[string]string{
		"cut": "damaged or cut off", "half": "damaged or cut off", "flipped": "damaged or cut off", "longer": "damaged or cut off",
		"empty": "not a backup", "key": "not a backup", "other": "not a backup", "forged": "was changed", "good": "does not open the backup",
	} {
		b.refuses(why, "restore", "../"+file, "--identity", "../key")
	}
	contains(t, b.feed("another passphrase", "restore", "../good").stderr, "does not open the backup")
	equal(t, "the box", state(), before)
	b.crash()
	equal(t, "a restore's status", b.restore("../good").status, 0)
	contains(t, b.hutch("diff", id), "file")
}

func TestRestoreThatIsCutShortLeavesTheNewBoxOrTheOld(t *testing.T) {
	b := newBox(t)
	b.host(`for n in $(seq 300); do echo $n > $n; done; age-keygen -o ../key 2>/dev/null`)
	b.hutch("workspace", "import", "w", b.dir)
	id, old := b.done(`echo changed > 1`, "-w", "w"), b.ID
	b.host(`hutch backup --to "$(age-keygen -y ../key)" ../box.age`)
	// The core is killed as soon as its home has each of these: during the unpacking, at the commit, and once the files are in place.
	for _, moment := range []func(home string) bool{
		func(home string) bool { return exists(home + "/restoring/log.key") },
		func(home string) bool { return exists(home + "/restored") },
		func(home string) bool {
			return exists(home+"/restored") && !exists(home+"/restored/log.key")
		},
	} {
		b = b.successor()
		b.expectErrors()
		fresh, restoring := &rig.Box{ID: b.ID}, b.command("restore", "../box.age", "-i", "../key")
		must(t, restoring.Start())
		for deadline := time.Now().Add(rig.Patience); !moment(b.Home) && time.Now().Before(deadline); {
			time.Sleep(100 * time.Microsecond)
		}
		b.crash()
		_, _ = restoring.Process.Kill(), restoring.Wait() // it may have ended
		if b.ID != old {
			equal(t, "the new box's workspaces", b.hutch("workspace", "ls", "--json"), "[]\n")
			b.hutch("restore", "../box.age", "-i", "../key")
			b.ID = old
		}
		contains(t, b.hutch("diff", id)+b.sh(`ls | wc -l`, "-w", "w"), "+changed", "300")
		fresh.Home = "/no/home"
		must(t, fresh.Leftovers())
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestBackupTakesSomeoneWhoIsPresent(t *testing.T) {
	b := newBox(t)
	owner := b.device(api.Owner)
	body := fmt.Sprintf(`{"passphrase": %q}`, passphrase)
	var agreed api.Transfer
	must(t, json.Unmarshal([]byte(owner.expect(http.StatusOK, "POST /v1/backups", body)), &agreed))
	b.token("owner").expect(http.StatusNotFound, "GET /v1/backups/"+agreed.ID, "")
	owner.expect(http.StatusNotFound, "GET /v1/backups/"+agreed.ID, "")
	b.hutch("token", "revoke", "owner")
	contains(t, b.token("owner").expect(http.StatusForbidden, "POST /v1/backups", body), "a token cannot")
}

func TestBackupAndRestoreInThePortal(t *testing.T) {
	b := newBox(t)
	b.hutch("workspace", "create", "shop")
	b.done(`echo hay > list`, "-w", "shop")
	b.browse("backup.js", "make", b.dir+"/box.age")
	b = b.successor("--listen", "127.0.0.7:7700") // it comes back at the same port
	b.browse("backup.js", "restore", b.dir+"/box.age")
	contains(t, b.hutch("log", "--kind", "backup"), "backup.restored", "root (Chrome on Linux)")
}
