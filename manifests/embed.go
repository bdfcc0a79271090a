// Package manifests holds the files that are built into the refit binary.
package manifests

import "embed"

// Charts is the built-in catalog. Each version is a chart directory at
// charts/<name>/<version>.
//
//go:embed all:charts
var Charts embed.FS
