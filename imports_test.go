package hutch

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestImportsRunOneWay(t *testing.T) {
	for from, banned := range map[string][]string{
		"./tasks/...":      {"hutch/core", "hutch/proxy", "hutch/vault", "hutch/cli", "hutch/client"},
		"./proxy/...":      {"hutch/core", "hutch/tasks", "hutch/vault", "hutch/cli", "hutch/client"},
		"./image/...":      {"hutch/core", "hutch/tasks", "hutch/proxy", "hutch/vault", "hutch/cli", "hutch/client"},
		"./vault/...":      {"hutch/core", "hutch/tasks", "hutch/proxy", "hutch/cli", "hutch/client"},
		"./core/...":       {"hutch/cli", "hutch/client", "hutch/agents", "hutch/portal"},
		"./agents/...":     {"hutch/tasks", "hutch/vault", "hutch/proxy", "hutch/core/record", "hutch/cli"},
		"./cmd/hutch-apps": {"hutch/tasks", "hutch/vault", "hutch/proxy", "hutch/core/record", "hutch/cli"},
		"./internal/...":   {"hutch/core", "hutch/tasks", "hutch/proxy", "hutch/cli", "hutch/client"},
		// These two start with every task.
		"./cmd/hutch":      {"hutch/tasks", "hutch/proxy", "hutch/core/record", "net/http", "crypto/tls", "database/sql", "encoding/gob"},
		"./cmd/hutch-init": {"hutch/core", "hutch/proxy", "net/http", "github.com"},
	} {
		out, err := exec.Command("go", "list", "-buildvcs=false", "-deps", from).Output()
		if err != nil {
			t.Fatal(err)
		}
		for imported := range strings.FieldsSeq(string(out)) {
			if slices.ContainsFunc(banned, func(b string) bool { return imported == b || strings.HasPrefix(imported, b+"/") }) {
				t.Errorf("%s imports %s", from, imported)
			}
		}
	}
}
