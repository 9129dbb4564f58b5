// Package apps has the manifests of the apps that come with Hutch. Their code, in the
// packages below, runs as hutch-apps, and has only what any other app has.
package apps

import (
	"embed"
	"slices"

	"hutch/core/api"
)

//go:embed */hutch-app.toml
var manifests embed.FS

// Names returns theirs.
func Names() (names []string) {
	folders, _ := manifests.ReadDir(".") // it is there
	for _, folder := range folders {
		names = append(names, folder.Name())
	}
	return names
}

// Shipped returns the manifest of one, if there is one of that name.
func Shipped(name string) ([]byte, bool) {
	text, _ := manifests.ReadFile(name + "/" + api.ManifestFile) // any other name has none
	return text, slices.Contains(Names(), name)
}
