package record

import "hutch/core/api"

func init() {
	register[BackupBegun]()
	register[BackupMade]()
	register[BackupRestored]()
}

// BackupBegun says that all of the box is about to leave it, encrypted to a passphrase unless it names recipients.
type BackupBegun struct {
	ofBox
	Recipients []string `json:"recipients,omitempty"`
}

func (BackupBegun) kind() string { return "backup.begun" }

// BackupMade says that all of one was handed over.
type BackupMade struct {
	ofBox
	api.Backup
}

func (BackupMade) kind() string { return "backup.made" }

// BackupRestored follows the last event of the backup that the box came from.
type BackupRestored struct {
	ofBox
	api.Backup
}

func (BackupRestored) kind() string { return "backup.restored" }
