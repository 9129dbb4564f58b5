package limits

import "time"

// Defaults and bounds of a fleet.
const (
	// Lease is how long a worker may be silent before its tasks are interrupted.
	Lease = "30s"
	// ShortestLease is the least that it can be set to.
	ShortestLease = 5 * time.Second
	// LongestLease is the most.
	LongestLease = time.Hour
	// Boxes is the most workers that a hub has.
	Boxes = 2000
	// AwayTasks is the most tasks that it has on them, or on offer.
	AwayTasks = 10_000
	// BoxConnections is the most that are open between it and one worker. A task takes two, and one for each request of its own.
	BoxConnections = 4096
	// BoxMessage is the most bytes of one call between them. It has room for the names of a million files.
	BoxMessage = 256 << 20
)

// Bounds on backups, and on the disk of Hutch OS.
const (
	// Passphrase is the fewest characters of a backup's.
	Passphrase = 8
	// ScryptWork allows twice age's own work, for a slower machine's sake. A file that names more could ask for all memory.
	ScryptWork = 19
	// Stall is how long whoever fetches or sends one may do nothing.
	Stall = 2 * time.Minute
	// DiskPassphrase is the fewest characters for a disk, which can be guessed at without limit.
	DiskPassphrase = 12
)
