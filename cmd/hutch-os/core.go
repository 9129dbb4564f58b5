package main

import (
	"slices"

	"hutch/client"
	"hutch/core/api"
	"hutch/image/boot"
)

// core implements boot.Core.
type core struct{}

var box = client.Client{Home: boot.Home}

func (core) Status() (boot.Status, error) {
	status, err := box.Call[api.Status](client.Get, "/status", nil)
	if err != nil {
		return boot.Status{}, err
	}
	access, err := box.Call[api.Access](client.Get, "/access", nil)
	if err != nil {
		return boot.Status{}, err
	}
	devices, err := box.Call[[]api.Device](client.Get, "/devices", nil)
	owned := slices.ContainsFunc(devices, func(d api.Device) bool { return d.Role == api.Owner })
	return boot.Status{PID: status.PID, URL: access.URL, Fingerprint: access.Fingerprint, Owned: owned, Devices: len(devices)}, err
}

func (core) Invite() (string, error) {
	i, err := box.Call[api.Invitation](client.Post, "/invitations", api.NewInvitation{Role: api.Owner, Sole: true})
	return i.Code, err
}
