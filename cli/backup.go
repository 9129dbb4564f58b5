package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/internal/show"
)

const passphraseVariable = "HUTCH_BACKUP_PASSPHRASE"

// passphrase asks twice for a new one, unless the environment or stdin has it.
func passphrase(isNew bool) (string, error) {
	if set := os.Getenv(passphraseVariable); set != "" {
		return set, nil
	}
	typed, err := readSecret("Passphrase")
	if err == nil && isNew && isTerminal(os.Stdin) {
		if again, againErr := readSecret("The same again"); againErr != nil || !bytes.Equal(again, typed) {
			err = errors.New("those were not the same; try again")
		}
	}
	text := strings.TrimRight(strings.TrimPrefix(string(typed), "\ufeff"), "\r\n")
	if err == nil && text == "" {
		err = errors.New("there is no passphrase; type one at a terminal, or set " + passphraseVariable)
	}
	return text, err
}

func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return errUsage(cmd)
	}
	return nil
}

func (a *app) backup() *cobra.Command {
	var req api.NewBackup
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Write the whole box to one encrypted file", Args: oneFile,
		Long: `Write the whole box to one encrypted file, while it runs: its log, vault, settings, devices,
apps, owned workspaces, and every task's changes and undo history. Linked folders are not in it.
The passphrase is asked for, or comes from ` + passphraseVariable + `. It takes root.`,
		Example: "  sudo hutch backup /mnt/disk/hutch.age\n  sudo hutch backup --to age1... /mnt/disk/hutch.age",
		RunE:    func(_ *cobra.Command, args []string) error { return a.writeBackup(args[0], req) },
	}
	cmd.Flags().StringArrayVar(&req.To, "to", nil, "an age `recipient` to encrypt it to, in place of a passphrase")
	return cmd
}

// writeBackup replaces a file only with a whole backup.
func (a *app) writeBackup(path string, req api.NewBackup) error {
	var size int64
	err := saveAs(path, 0o600, func(file io.Writer) (err error) {
		if len(req.To) == 0 {
			if req.Passphrase, err = passphrase(true); err != nil {
				return err
			}
		}
		agreed, err := a.client.Call[api.Transfer](client.Post, "/backups", req)
		if err != nil {
			return err
		}
		archive, err := a.client.Open(client.Get, "/backups/"+agreed.ID, nil)
		if err != nil {
			return err
		}
		defer archive.Close()
		meter := meter{label: "backing up"}
		size, err = io.Copy(&metered{Writer: file, meter: &meter}, archive)
		if meter.clear(); err != nil {
			return fmt.Errorf("the backup broke off, so %s is as it was: %w", show.Name(path), err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return a.print(map[string]any{"id": path, "bytes": size}, func() { fmt.Printf("wrote %s to %s\n", phrase.Size(size), show.Name(path)) })
}

func (a *app) restore() *cobra.Command {
	var identity string
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Make this new box the one in a backup", Args: oneFile,
		Long: `Make this box, which must be new, the one in a backup. Nothing changes unless the whole file and
its log are sound. Tasks that were running come back as interrupted. Shut the old box down first.`,
		RunE: func(_ *cobra.Command, args []string) error { return a.readBackup(args[0], identity) },
	}
	cmd.Flags().StringVarP(&identity, "identity", "i", "", "the `file` with the age key, for a backup that was made with --to")
	return cmd
}

func (a *app) readBackup(path, identity string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.IsDir() {
		return cmp.Or(err, fmt.Errorf("%s is a folder; name the backup's file", show.Name(path)))
	}
	var req api.NewRestore
	if identity == "" {
		req.Passphrase, err = passphrase(false)
	} else {
		var key []byte
		key, err = readFile(identity)
		req.Identity = string(key)
	}
	if err != nil {
		return err
	}
	agreed, err := a.client.Call[api.Transfer](client.Post, "/restores", req)
	if err != nil {
		return err
	}
	meter := meter{label: "restoring"}
	made, err := a.client.Call[api.Backup](client.Post, "/restores/"+agreed.ID, io.TeeReader(file, &metered{Writer: io.Discard, meter: &meter, total: info.Size()}))
	if meter.clear(); err != nil {
		return err
	}
	if a.client.Remote != nil {
		defer say("the box now has its old certificate and history, so use hutch login again")
	} else if err := a.awaitBox(made.Box); err != nil {
		return err
	}
	return a.print(made, func() {
		fmt.Printf("restored the box %s as it was at %s; the %d events of its log are verified\n", made.Box, made.Made.Local().Format(time.DateTime), made.Events)
	})
}

func (a *app) awaitBox(id string) error {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if now, err := a.client.Call[api.Status](client.Get, "/status", nil); err == nil && now.ID == id {
			return nil
		}
	}
	return errors.New("the backup is unpacked, but hutchd has not come back; see its log, and start it again")
}
