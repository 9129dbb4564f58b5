package seal

import (
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"hutch/core/api"
)

// ReceiptFormat is the version of a receipt's format.
const ReceiptFormat = 1

// Prove returns the proof that a line is event number seq of a checkpoint's.
func (s *Sealer) Prove(c api.Checkpoint, seq int64, line []byte) (api.Proven, error) {
	proof, err := tlog.ProveRecord(c.Events, seq-1, s)
	return api.Proven{Line: string(line), Proof: writeHashes(proof)}, err
}

func writeHashes(hashes []tlog.Hash) []string {
	texts := make([]string, len(hashes))
	for i, h := range hashes {
		texts[i] = h.String()
	}
	return texts
}

func parseHashes(texts []string) (hashes []tlog.Hash, err error) {
	hashes = make([]tlog.Hash, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		hashes[i], err = tlog.ParseHash(texts[i])
	}
	return hashes, err
}

// ProveGrowth returns the proof that a checkpoint's log starts with the one that had so many events.
func (s *Sealer) ProveGrowth(c api.Checkpoint, events int64) ([]string, error) {
	proof, err := tlog.ProveTree(c.Events, events, s)
	return writeHashes(proof), err
}

// CheckGrowth fails unless a checkpoint's log starts with an earlier one's, and has its key.
func CheckGrowth(earlier, now api.Checkpoint) error {
	was, wasErr := readHead(earlier.Note, earlier.Key)
	is, isErr := readHead(now.Note, earlier.Key)
	proof, err := parseHashes(now.Proof)
	if err = errors.Join(wasErr, isErr, err); err != nil {
		return err
	}
	if tlog.CheckTree(proof, is.events, is.root, was.events, was.root) != nil {
		return fmt.Errorf("its %d events do not start with the %d that it had", is.events, was.events)
	}
	return nil
}

// CheckReceipt returns the events of a receipt, if key has signed each as its task's.
func CheckReceipt(r api.Receipt, key string) (events []api.Event, err error) {
	if r.Format != ReceiptFormat || len(r.Events) == 0 {
		return nil, errors.New("it is not a receipt that this Hutch reads")
	}
	h, err := readHead(r.Checkpoint.Note, key)
	if err != nil {
		return nil, err
	}
	for i, proven := range r.Events {
		var e api.Event
		proof, err := parseHashes(proven.Proof)
		err = errors.Join(err, json.Unmarshal([]byte(proven.Line), &e))
		switch {
		case err != nil || tlog.CheckRecord(proof, h.events, h.root, e.Seq-1, tlog.RecordHash([]byte(proven.Line))) != nil:
			return nil, fmt.Errorf("its event number %d is not as the box signed it", i+1)
		case e.Task != r.Task || i > 0 && e.Seq <= events[i-1].Seq:
			return nil, fmt.Errorf("its event number %d is another task's, or out of order", i+1)
		}
		events = append(events, e)
	}
	return events, nil
}
