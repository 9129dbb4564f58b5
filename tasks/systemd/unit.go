package systemd

import (
	"context"
	"math"

	sd "github.com/coreos/go-systemd/v22/dbus"
)

// Caps are the limits that a unit's cgroup enforces.
type Caps struct {
	Memory    int64 // bytes
	Pids      int64 // processes and threads
	MilliCPUs int64 // 0 for a fair share only
}

func (c Caps) properties() []sd.Property {
	quota := uint64(math.MaxUint64)
	if c.MilliCPUs > 0 {
		quota = uint64(c.MilliCPUs) * 1000
	}
	return []sd.Property{
		prop("MemoryMax", uint64(c.Memory)),
		prop("TasksMax", uint64(c.Pids)),
		prop("CPUQuotaPerSecUSec", quota),
	}
}

// Unit is a running unit.
type Unit struct {
	name    string
	manager *Manager
	cgroup
}

// SetCaps replaces the unit's caps.
func (u *Unit) SetCaps(caps Caps) error {
	err := u.manager.call("cap "+u.name, func(ctx context.Context, conn *sd.Conn) error {
		return conn.SetUnitPropertiesContext(ctx, u.name, true, caps.properties()...)
	})
	if err != nil {
		return err
	}
	return u.Verify(caps)
}
