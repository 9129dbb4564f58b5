package vault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"

	"hutch/internal/durable"
)

// TPM names the device that seals the identity, as systemd-creds takes it.
type TPM string

// Besides a device: the machine's own if it has one, or none.
const (
	AnyTPM TPM = "auto"
	NoTPM  TPM = "off"
)

// tpmTimeout is far above what the slowest chips take.
const tpmTimeout = time.Minute

// keyring is the box's identity and, during a rotation, the ones before it.
type keyring struct {
	identities []age.Identity // newest first
	sealed     bool
}

func (k keyring) recipient() age.Recipient { return k.identities[0].(*age.HybridIdentity).Recipient() }

func (v *Vault) identityPath() string { return filepath.Join(v.dir, "identity") }

func (v *Vault) readKeyring() (k keyring, err error) {
	data, err := os.ReadFile(v.identityPath())
	if k.sealed = !bytes.HasPrefix(data, []byte("AGE-SECRET-KEY-")); err == nil && k.sealed {
		data, err = v.tpm.run("decrypt", data)
	}
	if err != nil {
		return keyring{}, err
	}
	for line := range strings.FieldsSeq(string(data)) {
		identity, err := age.ParseHybridIdentity(line)
		if err != nil {
			return keyring{}, errors.New("its identity is damaged") // age's error could quote it
		}
		k.identities = append(k.identities, identity)
	}
	return k, nil
}

// rekey stores c under a new identity. At every step, the identity file opens the vault's.
func (v *Vault) rekey(c *Contents) error {
	identity, err := age.GenerateHybridIdentity()
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(v.dir, 0o700), durable.SyncDir(filepath.Dir(v.dir))); err != nil {
		return err
	}
	if err := v.writeKeyring(append([]age.Identity{identity}, v.identities...)); err != nil {
		return err
	}
	if err := v.write(c); err != nil || len(v.identities) == 1 {
		return err
	}
	return v.writeKeyring(v.identities[:1])
}

func (v *Vault) writeKeyring(identities []age.Identity) error {
	var data []byte
	for _, identity := range identities {
		data = fmt.Appendln(data, identity)
	}
	next := keyring{identities: identities}
	if _, noChip := os.Stat("/dev/tpmrm0"); v.tpm != NoTPM && (v.tpm != AnyTPM || noChip == nil || v.sealed) {
		switch sealed, err := v.tpm.seal(data); {
		case err == nil:
			data, next.sealed = sealed, true
		case v.tpm != AnyTPM || v.sealed:
			return fmt.Errorf("seal the vault's identity: %w; mend the TPM, or start hutchd with --tpm off", err)
		default:
			slog.Warn("the vault's identity is not sealed to the TPM", "why", err)
		}
	}
	if err := durable.WriteFile(v.identityPath(), data); err != nil {
		return err
	}
	v.keyring = next
	return nil
}

// seal binds data to the chip and to no boot measurement, since those change with
// every firmware update. systemd 252 cannot unseal without any register, so it names one that stays empty.
func (t TPM) seal(data []byte) ([]byte, error) {
	sealed, err := t.run("encrypt", data, "--with-key=tpm2", "--tpm2-pcrs=16")
	if err != nil {
		return nil, err
	}
	if back, err := t.run("decrypt", sealed); err != nil || !bytes.Equal(bytes.TrimSpace(back), bytes.TrimSpace(data)) {
		return nil, errors.Join(errors.New("what the TPM sealed does not come back"), err)
	}
	return sealed, nil
}

func (t TPM) run(verb string, input []byte, flags ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), tpmTimeout)
	defer cancel()
	if t != NoTPM { // which stops sealing, and not unsealing
		flags = append(flags, "--tpm2-device="+string(t))
	}
	cmd := exec.CommandContext(ctx, "systemd-creds", append(flags, "--name=hutch-vault", verb, "-", "-")...)
	var complaint bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaint
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("systemd-creds %s: %w: %s", verb, err, bytes.TrimSpace(complaint.Bytes()))
	}
	return out, nil
}
