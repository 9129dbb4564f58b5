package backup

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"filippo.io/age"

	"hutch/core/api"
	"hutch/internal/limits"
)

func TestBackupCannotAskForAllMemory(t *testing.T) {
	identities, err := Identities(api.NewRestore{Passphrase: "hay and clover"})
	if err != nil {
		t.Fatal(err)
	}
	salt := base64.RawStdEncoding.EncodeToString(make([]byte, 16))
	_, err = identities[0].Unwrap([]*age.Stanza{{Type: "scrypt", Args: []string{salt, fmt.Sprint(limits.ScryptWork + 1)}, Body: make([]byte, 32)}})
	if err == nil || !strings.Contains(err.Error(), "work factor too large") {
		t.Errorf("got %v", err)
	}
}
