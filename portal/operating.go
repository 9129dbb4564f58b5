package portal

import (
	"hutch/core/api"
)

func (p portal) team(v *view) (any, error) {
	if v.Title = "Team"; v.Who.Role() != api.Owner {
		return nil, nil
	}
	return map[string]any{"Team": p.Devices.Team(), "Tokens": p.Devices.Tokens()}, nil
}

func (p portal) boxes(v *view) (any, error) {
	fleet := p.Boxes.Get()
	if v.Title = "Boxes"; fleet != (api.Fleet{}) { // load is not in the log
		v.Every = 3
	}
	return map[string]any{"Fleet": fleet, "Boxes": p.Boxes.List(), "Own": p.Boxes.Load()}, nil
}

func (p portal) backup(v *view) (any, error) {
	v.Title = "Backup"
	last, err := p.Backups.Last()
	return map[string]any{"Last": last, "Unused": p.Backups.Unused() == nil, "Provider": p.Devices.Team().OIDC != nil}, err
}
