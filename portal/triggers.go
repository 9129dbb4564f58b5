package portal

import (
	"errors"
)

func (p portal) triggers(v *view) (any, error) {
	v.Title = "Triggers"
	triggers, err := p.Triggers.List()
	profiles, profilesErr := p.Profiles.List()
	workspaces, workspacesErr := p.Workspaces.List()
	return map[string]any{"Triggers": triggers, "Profiles": profiles, "Workspaces": workspaces, "Kind": v.FormValue("kind")}, errors.Join(err, profilesErr, workspacesErr)
}
