package portal

import (
	"cmp"
	"slices"
	"strings"

	"hutch/core/api"
)

func (p portal) vault(v *view) (any, error) {
	v.Title = "Vault"
	secrets, err := p.Secrets.List()
	status, statusErr := p.Secrets.Status()
	// Providers' keys and channels' are on their own pages.
	return map[string]any{"Secrets": slices.DeleteFunc(secrets, func(s api.Secret) bool { return strings.Contains(s.ID, ":") }), "Status": status}, cmp.Or(err, statusErr)
}
