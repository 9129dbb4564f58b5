package portal

import (
	"errors"
	"slices"

	"hutch/core/api"
)

func (p portal) devices(v *view) (any, error) {
	v.Title = "Devices"
	page := map[string]any{"Access": p.Devices.Access(), "Own": v.Who.Device, "OwnID": ""}
	if own := v.Who.Device; own != nil {
		page["OwnID"] = own.ID
		for _, c := range p.Channels.List() {
			if c.ID == own.ID {
				page["Push"] = c
			}
		}
	}
	if v.Who.Role() == api.Owner {
		page["Devices"] = p.Devices.List()
	}
	return page, nil
}

func (p portal) settings(v *view) (any, error) {
	v.Title = "Settings"
	status, err := p.Status()
	sets, setsErr := p.RuleSets.List()
	return map[string]any{
		"Status": status, "Budget": p.Budgets.Get(), "Access": p.Devices.Access(), "Sets": sets,
		"Tools":    slices.DeleteFunc(p.Tools.List(), func(t api.Tool) bool { return t.Server != "" }),
		"Channels": slices.DeleteFunc(p.Channels.List(), func(c api.Channel) bool { return c.Kind == api.Push }),
	}, errors.Join(err, setsErr)
}

func (p portal) system(v *view) (any, error) {
	now, err := p.System.Get()
	if v.Title = "System"; now.Installing != nil {
		v.Every = 1
	}
	return now, err
}
