package server

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
)

//go:embed openapi.yaml assets
var files embed.FS

// contentTypes stands in for the mime package, whose answers vary with the host.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
	".yaml": "application/yaml",
}

// addFiles gives each embedded file a route at its own path, and the page "/".
func addFiles(routes map[string]route) error {
	return fs.WalkDir(files, ".", func(name string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		at := "/" + name
		if name == "assets/index.html" {
			at = "/"
		}
		routes[at] = route{method: http.MethodGet, public: true, serve: func(w http.ResponseWriter, _ *http.Request) error {
			content, err := files.ReadFile(name)
			if err != nil {
				return err
			}
			confine(w.Header())
			w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
			_, _ = w.Write(content) // fails only if the caller has gone
			return nil
		}}
		return nil
	})
}
