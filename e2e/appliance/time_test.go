//go:build image

package appliance

import (
	"testing"
	"time"
)

// The figures of docs/performance.md. Run it alone for those.
func TestDrillKeepsItsIdentityAndTimesABoot(t *testing.T) {
	const identity = `(?s)(https://hutch-\w+\.local.*?fingerprint is \w+)\s`
	m := newMachine(t)
	m.boots(1)
	first, was := time.Since(m.started), m.shows(identity)
	m.cutPower()
	m.boots(1)
	later := time.Since(m.started)
	contains(t, m.shows(identity), was)
	m.cutPower()

	without := "console=ttyS0 systemd.show_status=yes"
	for _, unit := range []string{"hutchd", "hutch-console@tty1", "hutch-console@ttyS0"} {
		without += " systemd.mask=" + unit + ".service"
	}
	m.powerOn("-smbios", "type=11,value=io.systemd.stub.kernel-cmdline-extra="+without)
	m.shows(`Reached target .*multi-user`)
	t.Logf("the portal is ready in %.0f s, and in %.0f s on the first boot; without Hutch, multi-user.target takes %.0f s", later.Seconds(), first.Seconds(), time.Since(m.started).Seconds())
}
