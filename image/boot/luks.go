package boot

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"hutch/image/slots"
)

func encrypt(node, recoveryKey, passphrase string) error {
	// The recovery key has 200 bits, so it needs no stretching.
	err := run(recoveryKey, "cryptsetup", "luksFormat", "--batch-mode", "--type=luks2", "--pbkdf=pbkdf2", "--pbkdf-force-iterations=1000", "--luks2-keyslots-size=2M", "--key-file=-", node)
	if err == nil && passphrase == "" {
		err = seal(node, recoveryKey)
	} else if err == nil {
		err = withKeyFile(recoveryKey, func(path string) error {
			return run(passphrase, "cryptsetup", "luksAddKey", "--batch-mode", "--pbkdf=argon2id", "--key-file="+path, node, "-")
		})
	}
	if err != nil {
		return err
	}
	return open(node, recoveryKey)
}

func open(node, key string, more ...string) error {
	return run(key, "cryptsetup", slices.Concat([]string{"open", "--key-file=-", "--disable-external-tokens", "--allow-discards"}, more, []string{node, "data"})...)
}

func withKeyFile(key string, use func(path string) error) error {
	const path = runDir + "/key" // which is in memory
	if err := os.WriteFile(path, []byte(key), 0o600); err != nil {
		return err
	}
	return errors.Join(use(path), os.Remove(path))
}

func seal(node, key string) error {
	// Not in one step: systemd would keep another TPM's slot, if that has the same policy.
	if err := run("", "systemd-cryptenroll", "--wipe-slot=tpm2", node); err != nil {
		return err
	}
	return withKeyFile(key, func(path string) error {
		return run("", "systemd-cryptenroll", "--unlock-key-file="+path, "--tpm2-device=auto", "--tpm2-pcrs="+sealedTo,
			"--tpm2-public-key=/run/systemd/tpm2-pcr-public-key.pem", "--tpm2-public-key-pcrs=11", node)
	})
}

var recoveryKey = regexp.MustCompile(`(?i)^([a-z2-7]{5}[- ]?){8}$`)

// asKey takes a recovery key as people type one, and leaves a passphrase as it is.
func asKey(typed string) []string {
	if bare := strings.NewReplacer("-", "", " ", "").Replace(strings.ToUpper(typed)); recoveryKey.MatchString(bare) {
		return []string{strings.Join(regexp.MustCompile(`.{5}`).FindAllString(bare, -1), "-"), typed}
	}
	return []string{typed}
}

// unseal asks more than once, since a busy TPM may time out, and nobody may be there to type a key.
func unseal(node string) (err error) {
	for range 3 {
		if err = run("", "systemd-cryptsetup", "attach", "data", node, "-", "tpm2-device=auto,headless=yes,discard"); err == nil {
			break
		}
	}
	return err
}

func unlock(s *screens, d slots.Disk, node string) error {
	if run("", "cryptsetup", "isLuks", node) != nil {
		return mount(node)
	}
	header, err := exec.Command("cryptsetup", "luksDump", "--dump-json-metadata", node).Output()
	if err != nil {
		return fmt.Errorf("cryptsetup: %w", err)
	}
	// Only a passphrase is stretched. A disk without one is the TPM's, even if sealing it anew was cut off.
	sealed, prompt := !bytes.Contains(header, []byte(`"argon2`)), "Passphrase, or recovery key: "
	if sealed {
		if err := unseal(node); err == nil {
			return mount(mapped)
		} else if onTrial(d) {
			return fmt.Errorf("the TPM does not unlock the disk for this release: %w", err)
		}
		s.say("\nThe disk stays locked: this is another machine, or its firmware, its Secure Boot keys or the way it starts have changed.\n" +
			"Go on only if you know why. To erase all of the box's data, type: reset\n")
		prompt = "Recovery key: "
	}
	if err := os.WriteFile(askingFile, nil, 0o600); err != nil {
		return err
	}
	defer os.Remove(askingFile)
	for {
		typed := s.askSecret(prompt)
		if typed == "reset" && confirmReset(s) {
			return errors.Join(d.Label(slots.NewData), setUp(s, d, node))
		}
		for _, key := range asKey(typed) {
			if open(node, key) != nil {
				continue
			}
			if sealed && whyNoTPM() == "" { // so that it is asked for once
				if err := seal(node, key); err != nil {
					s.say("The TPM has not taken the key, so the next start asks again: %v\n", err)
				}
			}
			return mount(mapped)
		}
		s.say("That does not open it.\n")
	}
}
