// Package boot is what Hutch OS does before its core starts, and on its console.
package boot

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Where things are on Hutch OS.
const (
	DataDir = "/data"
	// Home is the box's.
	Home = DataDir + "/box"
	// StateDir has plain text, which every release can read.
	StateDir = DataDir + "/os"
	// TrustedRoot is the image's root of TUF.
	TrustedRoot = "/usr/lib/hutch/root.json"
	runDir      = "/run/hutch-os"
)

// The files in StateDir.
const (
	// RecoveryKeyFile is there until the owner has saved the key elsewhere.
	RecoveryKeyFile = "recovery-key"
	// ProtectionFile holds one of the protections.
	ProtectionFile = "protection"
	nameFile       = "name"
)

// How the data is protected.
const (
	ByTPM        = "tpm"
	ByPassphrase = "passphrase"
	Unprotected  = "none"
)

// TrialFile names the file in StateDir that says why a release failed its trial.
func TrialFile(release int64) string { return fmt.Sprint("trial-", release) }

// coreFlags are those of hutchd, on trial too.
func coreFlags(home string) []string {
	return []string{"--appliance", "--home", home, "--tpm", "off", "--listen", ":443", "--url", "https://" + readState(nameFile) + ".local"}
}

// run runs a program, and returns what it has said as the error if it fails.
func run(stdin, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(out[max(len(out)-1000, 0):]))
	}
	return nil
}

// Reboot has systemd stop everything, and start the machine again.
func Reboot() error {
	return run("", "systemctl", "--no-block", "start", "--job-mode=replace-irreversibly", "reboot.target")
}

func readState(name string) string {
	text, _ := os.ReadFile(StateDir + "/" + name) // what is missing is empty
	return strings.TrimSpace(string(text))
}
