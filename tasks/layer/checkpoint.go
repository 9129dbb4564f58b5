package layer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"hutch/tasks/pool"
)

// Checkpoint snapshots the layer as its checkpoint number n, counting from 1.
func (l Layer) Checkpoint(shelf pool.Shelf, n int) error {
	id := checkpointID(l.ID, n)
	// One that a crash left was never logged, so nobody has seen it.
	return errors.Join(shelf.Remove(id), shelf.Snapshot(l.Volume, id))
}

// OpenAt opens a layer as it was at checkpoint n or, for 0, as it is.
func OpenAt(shelf pool.Shelf, id string, n int) (Layer, error) {
	if n > 0 {
		id = checkpointID(id, n)
	}
	return Open(shelf, id)
}

// Remove deletes a layer and its checkpoints.
func Remove(shelf pool.Shelf, id string, checkpoints int) (err error) {
	for n := range checkpoints + 1 {
		err = errors.Join(err, shelf.Remove(checkpointID(id, n+1)))
	}
	return errors.Join(err, shelf.Remove(id+spareSuffix), shelf.Remove(id))
}

// spareSuffix names the volume that is about to take a layer's place, or just has.
const spareSuffix = "@back"

func checkpointID(id string, n int) string { return fmt.Sprint(id, "@", n) }

// Of returns the layer that a volume is, or is a checkpoint of.
func Of(volume string) string {
	id, _, _ := strings.Cut(volume, "@")
	return id
}

// Histories sorts a shelf's volumes by layer: its checkpoints in order, and then itself.
func Histories(volumes []string) map[string][]string {
	place := func(volume string) int {
		_, suffix, _ := strings.Cut(volume, "@")
		n, _ := strconv.Atoi(suffix) // the layer itself has no number
		return cmp.Or(n, math.MaxInt32)
	}
	histories := map[string][]string{}
	for _, v := range slices.SortedFunc(slices.Values(volumes), func(a, b string) int { return place(a) - place(b) }) {
		if !strings.HasSuffix(v, spareSuffix) {
			histories[Of(v)] = append(histories[Of(v)], v)
		}
	}
	return histories
}

// RollBack makes a layer that is not mounted as it was at checkpoint n or, for 0, empty. Its output stays.
func RollBack(shelf pool.Shelf, id string, n int) (err error) {
	spare := id + spareSuffix
	if err := shelf.Remove(spare); err != nil {
		return err
	}
	var next Layer
	if n == 0 {
		next, err = Create(shelf, spare)
	} else {
		next.Volume, err = shelf.Like(checkpointID(id, n), spare)
	}
	if err != nil {
		return err
	}
	defer next.Close()
	now, err := Open(shelf, id)
	if errors.Is(err, os.ErrNotExist) { // it never reached the disk
		now, err = Create(shelf, id)
	}
	if err != nil {
		return err
	}
	defer now.Close()
	if err := now.copyOutput(next); err != nil {
		return err
	}
	if err := shelf.Swap(id, spare); err != nil {
		return err
	}
	return shelf.Remove(spare)
}

// copyOutput gives a checkpoint's copy the output that has come since.
func (l Layer) copyOutput(to Layer) error {
	from, err := l.Output()
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer from.Close()
	out, size, err := to.AppendOutput()
	if err != nil {
		return err
	}
	_, err = io.Copy(io.NewOffsetWriter(out, size), io.NewSectionReader(from, size, math.MaxInt64-size))
	return errors.Join(err, out.Close())
}

// Branch makes a layer with what another has, or had at checkpoint n, but for its output and, if asked, its changes.
func Branch(shelf pool.Shelf, from string, n int, dropChanges bool) (id string, err error) {
	old, err := OpenAt(shelf, from, n)
	if err != nil {
		return "", err
	}
	id = pool.NewID()
	if err := errors.Join(shelf.Snapshot(old.Volume, id), old.Close()); err != nil {
		return "", err
	}
	l, err := Open(shelf, id)
	if err == nil {
		if err = l.Limit(pool.NoLimit, 0); dropChanges {
			err = errors.Join(err, l.RemoveAll(Upper), l.RemoveAll(Work), l.Mkdir(Upper, 0o755), l.Mkdir(Work, 0o755))
		}
		err = errors.Join(err, l.RemoveAll(outputFile), l.Sync(), l.Close())
	}
	if err != nil {
		return "", errors.Join(err, shelf.Remove(id))
	}
	return id, nil
}
