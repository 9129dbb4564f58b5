package monitor

import (
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// Watchdog tells systemd, if that is watching, each time that alive returns. It never returns itself.
func Watchdog(alive func()) {
	limit, _ := daemon.SdWatchdogEnabled(false) // a wrong setting is none
	for range time.Tick(limit / 4) {
		alive()
		_, _ = daemon.SdNotify(false, daemon.SdNotifyWatchdog) // systemd notices
	}
}
