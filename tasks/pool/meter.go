package pool

import (
	"fmt"

	"hutch/tasks/kernel"
)

// Meter reads what counts against a volume's quota.
type Meter struct{ written, unshared, unsynced kernel.Gauge }

// Meter opens the volume's meter.
func (v *Volume) Meter() (Meter, error) {
	id, err := subvolumeID(v.Dir)
	if err != nil {
		return Meter{}, err
	}
	dir := fmt.Sprintf("%s/qgroups/0_%d/", v.shelf.pool.sysfs, id)
	return Meter{kernel.OpenGauge(dir + "referenced"), kernel.OpenGauge(dir + "exclusive"), kernel.OpenGauge(dir + "rsv_data")}, nil
}

// Read returns the bytes that the volume holds, and those of them that no snapshot shares.
func (m Meter) Read() (all, unshared int64) {
	unsynced := m.unsynced.Read("")
	return m.written.Read("") + unsynced, m.unshared.Read("") + unsynced
}

// Close closes the meter.
func (m Meter) Close() { m.written.Close(); m.unshared.Close(); m.unsynced.Close() }
