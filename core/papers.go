package core

import (
	"cmp"
	"os"
	"path/filepath"
	"sync"

	"hutch/internal/durable"
	"hutch/internal/gobfile"
	"hutch/tasks/tree"
)

const papersVersion = 1

// papers is the folder of what belongs to tasks but not in the log, being too
// bulky or too private: --env values, long inputs and results, and what each keep replaced.
type papers struct {
	path string
	// steady is locked while a backup fixes its moment. Whatever removes papers, or keeps or undoes changes, read-locks it.
	steady *sync.RWMutex
}

func (p papers) dir(task string) string { return filepath.Join(p.path, task) }

// open opens a task's folder, making it if need be.
func (p papers) open(task string) (dir tree.Dir, err error) {
	if _, err := os.Stat(p.dir(task)); err != nil {
		if err := cmp.Or(os.MkdirAll(p.dir(task), 0o700), durable.SyncDir(p.path)); err != nil {
			return dir, err
		}
	}
	dir.File, err = os.Open(p.dir(task))
	return dir, err
}

func (p papers) write(task, name string, value any) error {
	dir, err := p.open(task)
	if err != nil {
		return err
	}
	defer dir.Close()
	return gobfile.Write(filepath.Join(p.dir(task), name), papersVersion, value)
}

func (p papers) read(task, name string, value any) error {
	return gobfile.Read(filepath.Join(p.dir(task), name), papersVersion, value)
}

// text reads a long text of a task's, by its sum.
func (p papers) text(task, sum string) (text string, err error) {
	err = p.read(task, sum, &text)
	return text, err
}

// payload is the one paper that is stored as it came, since its task sees the file itself.
func (p papers) payload(task string) string { return filepath.Join(p.dir(task), "payload") }

func (p papers) writePayload(task string, data []byte) error {
	dir, err := p.open(task)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := durable.WriteFile(p.payload(task), data); err != nil {
		return err
	}
	return os.Chmod(p.payload(task), 0o444)
}

func (p papers) remove(task string) error {
	p.steady.RLock()
	defer p.steady.RUnlock()
	return os.RemoveAll(p.dir(task))
}

// removeOne leaves a task's other papers, such as its draft, and removes its folder if it has none.
func (p papers) removeOne(task, name string) error {
	p.steady.RLock()
	defer p.steady.RUnlock()
	defer os.Remove(p.dir(task))
	return os.RemoveAll(filepath.Join(p.dir(task), name))
}
