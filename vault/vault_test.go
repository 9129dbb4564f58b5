package vault

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
)

const value = "sk-0123456789"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func filled(t *testing.T) *Vault {
	t.Helper()
	v := New(filepath.Join(t.TempDir(), "vault"), NoTPM)
	must(t, v.Change(func(c *Contents) error { c.Secrets["KEY"] = Secret{Value: value}; return nil }))
	return v
}

func opens(v *Vault) error {
	c, _, err := New(v.dir, NoTPM).Read()
	if err == nil && c.Secrets["KEY"].Value != value {
		return errors.New("the secret is gone")
	}
	return err
}

func nothing() error { return nil }

func TestRotationLeavesAVaultThatOpensAtEveryStep(t *testing.T) {
	v := filled(t)
	old, oldFile := v.identities, read(t, v.path())
	fresh, err := age.GenerateHybridIdentity()
	must(t, err)
	must(t, v.writeKeyring([]age.Identity{fresh, old[0]}))
	must(t, opens(v))
	must(t, v.write(v.contents))
	must(t, opens(v))

	must(t, New(v.dir, NoTPM).Rotate(nothing))
	must(t, opens(v))
	if _, err := v.decrypt([]age.Identity{fresh, old[0]}); err == nil {
		t.Error("an old identity opens the new file")
	}
	must(t, os.WriteFile(v.path(), oldFile, 0o600))
	if opens(v) == nil {
		t.Error("the new identity opens an old file")
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func TestAVaultThatDoesNotOpenIsNeverOverwritten(t *testing.T) {
	for name, harm := range map[string]func(v *Vault) error{
		"no identity": func(v *Vault) error { return os.Remove(v.identityPath()) },
		"cut short":   func(v *Vault) error { return os.Truncate(v.path(), int64(len(read(t, v.path()))-1)) },
		"newer":       func(v *Vault) error { return v.write(&Contents{Format: format + 1}) },
	} {
		v := filled(t)
		must(t, harm(v))
		before, again := read(t, v.path()), New(v.dir, NoTPM)
		for _, err := range []error{again.Change(func(*Contents) error { return nil }), again.Rotate(nothing)} {
			if err == nil || !strings.Contains(err.Error(), "does not open") || !bytes.Equal(before, read(t, v.path())) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestAFailedChangeChangesNothing(t *testing.T) {
	v := filled(t)
	err := v.Change(func(c *Contents) error { delete(c.Secrets, "KEY"); return errors.New("no") })
	if c, _, _ := v.Read(); err == nil || len(c.Secrets) != 1 {
		t.Errorf("%d secrets are left (%v)", len(c.Secrets), err)
	}
}
