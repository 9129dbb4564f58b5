package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"hutch/e2e/rig"
)

// benchBackup times a backup and a restore of a box with one workspace, beside other ways to do that for the same files.
func benchBackup(scratch string) {
	const files, kept = 50_000, 20
	folder, key := filepath.Join(scratch, "backed-up"), filepath.Join(scratch, "age-key")
	generate(folder, files)
	in(scratch, "age-keygen", "-o", key)()
	recipient := strings.TrimSpace(string(must(exec.Command("age-keygen", "-y", key).Output())))
	box := must(rig.NewBox())
	defer func() { remove(box) }()
	hutchIn(box, scratch, "workspace", "import", "w", folder)()
	sh := func(script string) func() {
		return in(scratch, "sh", "-ec", "export RESTIC_PASSWORD=bench RESTIC_REPOSITORY=restic RESTIC_CACHE_DIR=restic-cache; "+script, "sh", recipient, key)
	}
	backUp := func(file string) func() { return hutchIn(box, scratch, "backup", "--to", recipient, file) }
	making := []*contender{
		{name: "hutch backup", run: backUp("box.age")},
		{name: "tar, zstd and age", run: sh(`tar -c backed-up | zstd -1 | age -r "$1" > tar.age; sync tar.age`)},
		{name: "restic", prepare: sh("rm -rf restic restic-cache; restic init"), run: sh("restic backup backed-up")},
	}
	quiet()
	race(slowRounds, rest, making...)
	report(fmt.Sprintf("A backup of %d files", files), making...)

	for i := range kept {
		hutchIn(box, scratch, "run", "-w", "w", "--keep", "--", "sh", "-c", "echo edit >> "+sourcePath(i*37))()
	}
	history := &contender{name: "hutch backup", run: backUp("history.age")}
	race(1, rest, history)
	report(fmt.Sprintf("The same with %d kept tasks, each on a snapshot of its own", kept), history)
	fmt.Printf("  %d bytes, against %d without them\n", must(os.Stat(scratch+"/history.age")).Size(), must(os.Stat(scratch+"/box.age")).Size())

	empty := all(sh("rm -rf back; mkdir back"), quiet)
	restoring := []*contender{
		{name: "hutch restore", prepare: func() { remove(box); box = must(rig.NewBox()); quiet() }, run: func() { hutchIn(box, scratch, "restore", "-i", key, "box.age")() }},
		{name: "age, zstd and tar", prepare: empty, run: sh(`age -d -i "$2" tar.age | zstd -d | tar -xC back; sync -f back`)},
		{name: "restic", prepare: empty, run: sh("restic restore latest --target back; sync -f back")},
	}
	race(slowRounds, rest, restoring...)
	report("Restoring the first", restoring...)
}
