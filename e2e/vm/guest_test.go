//go:build vm

package vm

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// What make test-vm prepares.
	guestDir   = "../../.tools/vm"
	payloadDir = guestDir + "/payload"

	// bootLimit is three times what the slowest boot here takes under emulation.
	bootLimit = 27 * time.Minute
	// passed is the last line of a script that ran to its end.
	passed = "the script passed"
)

// inGuest runs a script as root in a fresh guest, from a folder that holds the
// package and the end-to-end tests. The script must succeed. It returns its output.
func inGuest(t *testing.T, script string) string {
	t.Helper()
	dir := t.TempDir()
	console, output := filepath.Join(dir, "console"), filepath.Join(dir, "output")
	err := run(t, "qemu-system-x86_64",
		// Emulated, since CI machines seldom have a KVM that works; with two CPUs, that is flaky.
		"-accel", "tcg", "-smp", "1", "-m", "3G", "-cpu", "qemu64",
		"-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
		"-kernel", guestDir+"/kernel", "-initrd", guestDir+"/initrd",
		"-append", "root=/dev/vda rw console=ttyS0 panic=-1 mitigations=off systemd.wants=payload.service systemd.journald.forward_to_console=1",
		"-drive", "if=virtio,format=raw,snapshot=on,file="+guestDir+"/root.img",
		"-drive", "if=virtio,format=raw,file="+payloadDisk(t, script),
		"-serial", "file:"+console, "-serial", "file:"+output)
	printed := lastLines(output, 400)
	if err != nil || !strings.HasSuffix(printed, passed) {
		t.Fatalf("the script did not pass (QEMU's error: %v)\n%s\n\nThe console ends:\n%s", err, printed, lastLines(console, 80))
	}
	t.Log("\n" + printed)
	return printed
}

func payloadDisk(t *testing.T, script string) string {
	t.Helper()
	files, disk := t.TempDir(), filepath.Join(t.TempDir(), "payload.img")
	err := errors.Join(
		os.CopyFS(files, os.DirFS(payloadDir)),
		os.WriteFile(filepath.Join(files, "run"), []byte("#!/bin/bash\nset -euo pipefail\n"+script+"\necho "+passed+"\n"), 0o755),
		run(t, "mkfs.ext4", "-q", "-d", files, disk, "256M"))
	if err != nil {
		t.Fatalf("%v; use make test-vm", err)
	}
	return disk
}

func run(t *testing.T, program string, args ...string) error {
	ctx, cancel := context.WithTimeout(t.Context(), bootLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr, cmd.SysProcAttr = t.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return errors.Join(cmd.Run(), ctx.Err())
}

func lastLines(path string, count int) string {
	text, _ := os.ReadFile(path) // missing if QEMU did not start
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(text), "\r", "")), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}
