package boot

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"hutch/image/slots"
	"hutch/internal/durable"
	"hutch/internal/limits"
)

const (
	mapped = "/dev/mapper/data"
	tpm    = "/dev/tpmrm0"
	// askingFile stops a trial's clock, while the box waits for its owner.
	askingFile = runDir + "/asking"
	// sealedTo is Secure Boot's keys, and anything added to the kernel's command line. The signed boot entry is a further condition.
	sealedTo = "7+12"
)

// OpenDisk mounts the data partition, which the first boot makes.
func OpenDisk() (err error) {
	s := openScreens("/dev/tty1", "/dev/ttyS0")
	defer func() {
		if err != nil {
			s.say("\nHutch cannot start: %v\nIt tries again in half a minute.\n", err)
			time.Sleep(30 * time.Second)
		}
	}()
	d, err := slots.Running()
	if err != nil {
		return err
	}
	if made, err := d.Partitions(slots.DataType); err != nil || len(made) == 0 {
		if err := run("", "systemd-repart", "--dry-run=no", "--no-pager", d.Device); err != nil {
			return fmt.Errorf("its disk must have at least 16 GB (%w)", err)
		}
	}
	p, err := d.Data()
	if err == nil {
		err = run("", "udevadm", "wait", "--timeout=60", p.Node)
	}
	if err == nil && p.Name == slots.NewData {
		err = setUp(s, d, p.Node)
	} else if err == nil {
		if err = unlock(s, d, p.Node); err != nil && !onTrial(d) {
			s.say("\nThe box's data cannot be opened: %v\n", err)
			if s.askFor(time.Minute, "It tries again soon. To erase all of it, type reset: ") == "reset" && confirmReset(s) {
				return errors.Join(d.Label(slots.NewData), Reboot())
			}
		}
	}
	if err != nil {
		return err
	}
	os.RemoveAll(trialHome) // of a trial that crashed; if it stays, the next one says so
	flags := "HUTCHD_FLAGS=" + strings.Join(coreFlags(Home), " ") + "\n"
	return errors.Join(unix.Sethostname([]byte(readState(nameFile))), os.WriteFile(runDir+"/flags", []byte(flags), 0o600))
}

// mount first makes the TPM refuse the key until the next boot, so that nothing on the partition can ask for it.
func mount(device string) error {
	if _, err := os.Stat(tpm); err == nil {
		if err := run("", "/usr/lib/systemd/systemd-pcrextend", "--pcr=12", "hutch-data-opened"); err != nil {
			return err
		}
	}
	return os.NewSyscallError("mount the data", unix.Mount(device, DataDir, "btrfs", unix.MS_NOATIME|unix.MS_NODEV|unix.MS_NOSUID, ""))
}

// whyNoTPM says why the TPM cannot keep the key, or nothing if it can.
func whyNoTPM() string {
	if _, err := os.Stat(tpm); err != nil {
		return "This machine has no TPM"
	}
	if state, _ := os.ReadFile("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"); len(state) != 5 || state[4] != 1 { // past its attributes
		return "Secure Boot is off (to turn it on, put the firmware in setup mode)"
	}
	return ""
}

func choose(s *screens) (protection, passphrase string) {
	why := whyNoTPM()
	if why == "" {
		return ByTPM, ""
	}
	return askOwner(s, why)
}

func askOwner(s *screens, why string) (protection, passphrase string) {
	s.say(`
%s, so the box cannot safely unlock an encrypted disk by itself.

  1  Encrypt the disk, and type a passphrase here at every start, after updates and power cuts too.
  2  Leave it unencrypted. Whoever gets the disk can read and change your keys, files and log.

`, why)
	for {
		switch s.ask("Type 1 or 2: ") {
		case "2":
			return Unprotected, ""
		case "1":
			if passphrase = s.askSecret("Passphrase: "); utf8.RuneCountInString(passphrase) >= limits.DiskPassphrase && s.askSecret("Again: ") == passphrase {
				return ByPassphrase, passphrase
			}
			s.say("It takes at least %d characters, and the same twice.\n", limits.DiskPassphrase)
		}
	}
}

// setUp counts only once its last step, the label, is done. Until then each boot starts it over.
func setUp(s *screens, d slots.Disk, node string) error {
	s.say("\nHutch is setting up its disk.\n")
	protection, passphrase := choose(s)
	state := map[string]string{ProtectionFile: protection, nameFile: "hutch-" + strings.ToLower(rand.Text()[:4])}
	if run("", "btrfs", "filesystem", "label", node) == nil { // it was not encrypted, and its start, which shows that, goes last
		s.say("It is erasing what the disk held, which can take hours.\n")
		if err := run("", "blkdiscard", "--force", "--zeroout", "--offset=32M", node); err != nil {
			return err
		}
	}
	// After a reset, this is the end of the old keys.
	if err := run("", "blkdiscard", "--force", "--zeroout", "--length=32M", node); err != nil {
		return err
	}
	_ = run("", "blkdiscard", "--force", node) // not every disk can
	device := node
	if protection != Unprotected {
		device, state[RecoveryKeyFile] = mapped, strings.Join(regexp.MustCompile(`.{5}`).FindAllString((rand.Text() + rand.Text())[:40], -1), "-")
		if err := encrypt(node, state[RecoveryKeyFile], passphrase); err != nil {
			return err
		}
	}
	if err := run("", "mkfs.btrfs", "--quiet", "--force", "--nodiscard", "--label=hutch-data-v1", device); err != nil {
		return err
	}
	if err := mount(device); err != nil {
		return err
	}
	err := errors.Join(os.Mkdir(Home, 0o755), os.Mkdir(StateDir, 0o700))
	for name, text := range state {
		err = errors.Join(err, durable.WriteFile(StateDir+"/"+name, []byte(text+"\n")))
	}
	if unix.Sync(); err != nil {
		return err
	}
	return d.Label(slots.ReadyData)
}

func confirmReset(s *screens) bool {
	return s.ask("This erases every task, workspace, key and device, for good. To go on, type erase: ") == "erase"
}
