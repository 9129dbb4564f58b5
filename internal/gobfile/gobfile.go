// Package gobfile stores values under a format's version. It is apart from package durable since gob slows a program's start.
package gobfile

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"

	"hutch/internal/durable"
)

// Write stores a format's version and then the values. Gob, unlike JSON,
// keeps file names that are not UTF-8.
func Write(path string, version int, values ...any) error {
	var buf bytes.Buffer
	enc := gob.NewEncoder(&buf)
	for _, v := range append([]any{version}, values...) {
		if err := enc.Encode(v); err != nil {
			return err
		}
	}
	return durable.WriteFile(path, buf.Bytes())
}

// Read reads the first values that Write stored with this version.
func Read(path string, version int, values ...any) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	dec := gob.NewDecoder(f)
	var stored int
	if err = dec.Decode(&stored); err == nil && stored != version {
		err = fmt.Errorf("its format has version %d, and this Hutch reads %d; upgrade Hutch", stored, version)
	}
	for _, v := range values {
		if err == nil {
			err = dec.Decode(v)
		}
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}
