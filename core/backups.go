package core

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"filippo.io/age"

	"hutch/core/api"
	"hutch/core/backup"
	"hutch/core/index"
	"hutch/core/record"
	"hutch/core/seal"
	"hutch/internal/fault"
	"hutch/tasks/layer"
	"hutch/tasks/pool"
)

// homeFiles are what a backup has of the box's home, besides the log and the vault. The rest is made again.
var homeFiles = []string{"tasks", seal.KeyFile, seal.CheckpointFile, "ca.pem", "portal.pem", "push.key", "acme"}

// backupDir has links to those files as they were, while a backup is written.
const backupDir = "backup"

// Backups copies the whole box, and puts such a copy in its place. That shows or sets
// every key and every user's files, so it is only for root, and for a device of root's whose owner is at it.
type Backups struct {
	// Restored is called once the core must start again, to become the box of a backup.
	Restored func()

	box       *Box
	busy      sync.Mutex
	transfers sync.Map // of transfer, by id
}

// transfer is a backup or a restore that has been agreed to.
type transfer struct {
	who        Caller
	to         []string
	recipients []age.Recipient
	identities []age.Identity
}

func (s *Backups) agree(t transfer, act string) (api.Transfer, error) {
	if !t.who.IsRoot() {
		return api.Transfer{}, fault.Denied.Errorf("only root may %s, since that covers every key and every user's files; use sudo, or a device that root has paired", act)
	}
	if err := s.box.Devices.Present(t.who, act); err != nil {
		return api.Transfer{}, err
	}
	id := rand.Text()
	s.transfers.Store(id, t)
	time.AfterFunc(time.Minute, func() { s.transfers.Delete(id) })
	return api.Transfer{ID: id}, nil
}

// take uses a transfer up, and keeps others off until done.
func (s *Backups) take(who Caller, id string) (t transfer, done func(), err error) {
	found, _ := s.transfers.LoadAndDelete(id)
	if t, _ = found.(transfer); found == nil || t.who.Name != who.Name {
		return t, nil, fault.NotFound.Errorf("that has been used, or is over a minute old; start again")
	}
	if !s.busy.TryLock() {
		return t, nil, fault.Busy.Errorf("another backup or restore is under way; wait for that")
	}
	return t, s.busy.Unlock, nil
}

// Begin agrees to a backup.
func (s *Backups) Begin(who Caller, req api.NewBackup) (api.Transfer, error) {
	recipients, err := backup.Recipients(req)
	if err != nil {
		return api.Transfer{}, err
	}
	return s.agree(transfer{who: who, to: req.To, recipients: recipients}, "back the box up")
}

// Write writes the backup that Begin has agreed to. Tasks run on meanwhile.
func (s *Backups) Write(who Caller, id string, w io.Writer) (err error) {
	t, done, err := s.take(who, id)
	if err != nil {
		return err
	}
	defer done()
	if t.recipients == nil {
		return fault.NotFound.Errorf("that is a restore's id")
	}
	b, home := s.box, s.box.config.Home.Path
	if err := b.Ledger.Note(who.Name, record.BackupBegun{Recipients: t.to}); err != nil {
		return err
	}
	b.Tasks.boxes.gatherAll()
	for _, shelf := range b.shelves() {
		release := shelf.Hold()
		defer func() { complain("cannot free what a backup held", release()) }()
	}
	links := filepath.Join(home, backupDir)
	defer os.RemoveAll(links)
	still, err := s.cut(links)
	if err == nil {
		still.Log, err = os.Open(filepath.Join(home, seal.LogFile))
		defer still.Log.Close()
	}
	if err == nil {
		still.Files.File, err = os.Open(links)
		defer still.Files.Close()
	}
	if err == nil {
		err = backup.Write(w, t.recipients, still)
	}
	if err != nil {
		return err
	}
	return b.Ledger.Note(who.Name, record.BackupMade{Backup: still.Backup})
}

// Last returns the moment of the last backup that the box has made or has come from, if there is one.
func (s *Backups) Last() (last time.Time, _ error) {
	for _, kind := range []record.Fact{record.BackupMade{}, record.BackupRestored{}} {
		var made api.Backup
		e, err := s.box.Ledger.LastOfBox(kind)
		if err == nil && e != nil {
			err = json.Unmarshal(e.Data, &made)
		}
		if err != nil {
			return last, err
		}
		if made.Made.After(last) {
			last = made.Made
		}
	}
	return last, nil
}

func (b *Box) shelves() []pool.Shelf {
	return []pool.Shelf{b.Tasks.files.owned, b.mirrors.Shelf(), b.host.Layers}
}

// cut fixes the moment of a backup. The shelves are held, so nothing that the log names up to then can go.
// Keeps wait meanwhile, so each is in both the log and its workspace, or in neither.
func (s *Backups) cut(links string) (still backup.Box, err error) {
	b, f := s.box, s.box.Tasks.files
	f.papers.steady.Lock()
	defer f.papers.steady.Unlock()
	checkpoint, err := b.Ledger.Checkpoint()
	if err != nil {
		return still, err
	}
	var stock index.Stock
	servers := b.Tasks.servers.all()
	if still.Vault, err = b.Secrets.vault.ReadWith(func() (err error) { stock, err = b.Ledger.Stock(); return err }); err != nil {
		return still, err
	}
	still.Backup, still.LogBytes = api.Backup{Box: b.Ledger.Box, Version: api.Version, Made: time.Now().UTC(), Events: stock.Events}, stock.Bytes
	for _, srv := range append(servers, b.Tasks.servers.all()...) {
		stock.Tasks = append(stock.Tasks, index.Stored{Layer: srv.ID})
	}
	if still.Volumes, err = s.holdVolumes(stock.Tasks); err != nil {
		return still, err
	}
	return still, linkHome(b.config.Home.Path, links, checkpoint.Note)
}

// holdVolumes snapshots the volumes that may still change, and returns all that a backup needs.
func (s *Backups) holdVolumes(stored []index.Stored) (all []backup.Series, _ error) {
	b, owned := s.box, s.box.Tasks.files.owned
	workspaces, err := owned.Held()
	for _, id := range workspaces {
		err = cmp.Or(err, b.Review.keeper.Recover(ownedPrefix+id), owned.HoldAsItIs(id))
		all = append(all, backup.Series{Shelf: owned, IDs: []string{id}})
	}
	volumes, listErr := b.host.Layers.Held()
	layers, bases, seen := layer.Histories(volumes), map[string][]string{}, map[string]bool{"": true}
	for _, t := range stored {
		if !seen[t.Base] {
			seen[t.Base], bases[t.Place] = true, append(bases[t.Place], t.Base)
			_ = b.mirrors.WaitDurable(t.Base) // one that a power cut has caught comes back as it is
		}
		if ids := layers[t.Layer]; ids != nil {
			if delete(layers, t.Layer); !t.Ended {
				err = cmp.Or(err, b.host.Layers.HoldAsItIs(t.Layer))
			}
			all = append(all, backup.Series{Shelf: b.host.Layers, IDs: ids})
		}
	}
	for _, ids := range bases {
		all = append(all, backup.Series{Shelf: b.mirrors.Shelf(), IDs: ids})
	}
	return all, cmp.Or(err, listErr)
}

// linkHome fills a folder with hard links to homeFiles, which are only ever replaced.
func linkHome(home, links, checkpoint string) error {
	err := errors.Join(os.RemoveAll(links), os.Mkdir(links, 0o700), os.WriteFile(filepath.Join(links, seal.CheckpointFile), []byte(checkpoint), 0o600))
	for _, name := range homeFiles {
		err = cmp.Or(err, filepath.WalkDir(filepath.Join(home, name), func(path string, d fs.DirEntry, err error) error {
			to := links + strings.TrimPrefix(path, home)
			switch {
			case err != nil || name == seal.CheckpointFile:
			case d.IsDir():
				err = os.Mkdir(to, 0o700)
			default:
				err = os.Link(path, to)
			}
			if os.IsNotExist(err) { // the box has none, or it was a file's temporary name
				return nil
			}
			return err
		}))
	}
	return err
}
