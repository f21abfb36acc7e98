package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// version is set by scripts/release. Other builds report the module's version.
var version string

type versionCmd struct{}

func (*versionCmd) Run(a *app) error {
	r := versionReport{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok {
		r.Version = cmp.Or(r.Version, build.Main.Version)
	}
	return a.print(r)
}

type versionReport struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (r versionReport) text() string {
	return fmt.Sprintf("hitring %s %s %s\n", r.Version, r.Go, r.Platform)
}
