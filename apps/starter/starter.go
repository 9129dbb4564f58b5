// Package starter is the app that hutch app new writes.
package starter

import (
	"embed"
	"os"
	"path/filepath"
	"strings"
)

//go:embed files
var files embed.FS

// Write makes a folder that holds an app with a name.
func Write(dir, name string) error {
	entries, err := files.ReadDir("files")
	if err == nil {
		err = os.Mkdir(dir, 0o755)
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		text, _ := files.ReadFile("files/" + entries[i].Name()) // it is there
		err = os.WriteFile(filepath.Join(dir, entries[i].Name()), []byte(strings.ReplaceAll(string(text), "APP_NAME", name)), 0o644)
	}
	return err
}
