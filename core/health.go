package core

import (
	"errors"
	"io"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"hutch/core/api"
	"hutch/core/doctor"
	"hutch/core/index"
	"hutch/core/monitor"
)

// Healthy reports whether the box can take work. It costs nothing, since anyone may ask.
func (b *Box) Healthy() bool { return b.Ledger.Writable() && !b.Tasks.live.isClosing() }

// Alive returns unless the core is stuck on a lock that every request needs. A slow disk does not hold it up, since a restart would not mend that.
func (b *Box) Alive() {
	b.Tasks.live.isClosing()
	b.queue.State()
	b.Budgets.Get()
}

func (b *Box) gauges() (all []monitor.Gauge, _ error) {
	add := func(name, help string, value float64, labels ...string) {
		all = append(all, monitor.Gauge{Name: name, Help: help, Value: value, Labels: labels})
	}
	flag := func(on bool) float64 { return map[bool]float64{true: 1}[on] }
	status, statusErr := b.Status()
	approvals, reviews, waitingErr := b.Ledger.Waiting(math.MaxInt32)
	backup, backupErr := b.Backups.Last()
	_, _, vaultErr := b.Secrets.vault.Read()
	add("build_info", "Always 1.", 1, "version", api.Version)
	add("tasks_running", "Tasks that run on this box.", float64(status.Running))
	add("tasks_away", "Tasks on other boxes, or waiting for one.", float64(status.Away))
	add("tasks_running_limit", "How many may run here at once.", float64(status.MaxRunning))
	add("tasks_queued", "Tasks that wait for their turn.", float64(status.Queued))
	add("tasks_to_review", "Ended tasks whose changes are pending.", float64(reviews))
	add("slots_parked", "Slots that are ready for a task.", float64(status.Parked))
	add("paused", "Whether the whole box is paused.", flag(status.Paused))
	add("approvals_pending", "Approvals that wait for an answer.", float64(approvals))
	add("pool_size_bytes", "The size of the pool, which grows as needed.", float64(status.PoolBytes))
	add("pool_free_bytes", "How much of that is free.", float64(status.PoolFree))
	add("log_size_bytes", "The size of the action log.", float64(b.Ledger.Mark()))
	var disk unix.Statfs_t
	diskErr := unix.Statfs(b.config.Home.Path, &disk)
	add("disk_free_bytes", "What is free on the disk that holds the box.", float64(disk.Bavail)*float64(disk.Bsize))
	budget := b.Budgets.Get()
	add("spent_today_dollars", "What the box has spent today.", float64(budget.Spent)/float64(api.Dollar))
	add("daily_budget_dollars", "What it may spend in a day.", float64(budget.Daily)/float64(api.Dollar))
	add("last_backup_timestamp_seconds", "When the last backup was made; 0 if none was.", float64(max(backup.Unix(), 0)))
	workers, links := b.Boxes.List(), b.Boxes.Get()
	up := len(slices.DeleteFunc(slices.Clone(workers), func(w api.Box) bool { return !w.Up }))
	for state, n := range map[string]int{"up": up, "away": len(workers) - up} {
		add("workers", "A hub's workers.", float64(n), "state", state)
	}
	for role, link := range map[string]*api.Link{"hub": links.Hub, "worker": links.Worker} {
		if link != nil {
			add("fleet_connected", "Whether a hub reaches NATS, and a worker its hub.", flag(link.Problem == ""), "role", role)
		}
	}
	if !b.Healthy() {
		return all, errors.New("the log cannot be written, indexed or signed")
	}
	return all, errors.Join(statusErr, waitingErr, backupErr, vaultErr, diskErr)
}

// Support writes a support bundle.
func (b *Box) Support(w io.Writer) error {
	const lastEvents = 1000
	events, err := b.Ledger.Latest(index.Filter{}, math.MaxInt64, lastEvents)
	_, sealed, vaultErr := b.Secrets.vault.Read()
	team, c := b.Devices.Team(), b.config
	slices.Reverse(events)
	return b.Metrics.WriteBundle(w, monitor.Support{Checks: doctor.Run(), Events: events, Facts: map[string]any{
		"box": b.Ledger.Box, "version": api.Version, "private_systemd": b.host.PrivateManager(), "appliance": c.Appliance != nil,
		"index_reads": err == nil, "vault_opens": vaultErr == nil, "vault_sealed": sealed, "upstream_proxy": c.Network.Upstream != nil,
		"max_running": c.MaxRunning, "max_queued": c.MaxQueued, "parked": c.Parked, "max_workspace": c.MaxWorkspace,
		"retention": c.Retention.String(), "approval_timeout": c.ApprovalTimeout.String(), "portal": c.Portal.URL != "",
		"oidc": team.OIDC != nil, "proxy": team.Proxy != nil, "four_eyes": team.FourEyes, "devices": len(b.Devices.List()), "tokens": len(b.Devices.Tokens()),
		"tools": len(b.Tools.List()), "connections": len(b.Connections.List()), "apps": len(b.Apps.List()), "providers": len(b.Providers.List()),
	}})
}
