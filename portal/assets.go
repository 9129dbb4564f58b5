package portal

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"sync"
)

//go:embed templates static
var files embed.FS

// edition is in the path of each static file, so that browsers can keep them for good.
var edition = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "static/*") // the pattern is sound
	for _, name := range names {
		data, _ := files.ReadFile(name) // it is there
		sum.Write(data)
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
})

func serveStatic(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("edition") == edition() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, "static/"+path.Base(r.URL.Path))
}
