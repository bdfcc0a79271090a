package compat

import (
	"go/ast"
	"go/constant"
	"go/types"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/go/packages"
)

// source is the module's own part of the refit binary, type-checked.
type source struct {
	packages []*types.Package
	files    []sourceFile
}

type sourceFile struct {
	syntax *ast.File
	info   *types.Info
}

var (
	loading sync.Mutex
	sources = map[string]*source{}
)

// loadSource reads a source tree once.
func loadSource(t *testing.T, root string) *source {
	t.Helper()
	loading.Lock()
	defer loading.Unlock()
	if known := sources[root]; known != nil {
		return known
	}
	linked := run(t, root, "go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.ImportPath}}{{end}}", "./cmd/refit")
	config := &packages.Config{Context: t.Context(), Dir: root, Mode: packages.NeedName | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesInfo}
	loaded, err := packages.Load(config, strings.Fields(linked)...)
	must(t, err)
	read := &source{}
	for _, pkg := range loaded {
		if len(pkg.Errors) > 0 {
			t.Fatalf("loading %s from %s: %v", pkg.PkgPath, root, pkg.Errors)
		}
		read.packages = append(read.packages, pkg.Types)
		for _, syntax := range pkg.Syntax {
			read.files = append(read.files, sourceFile{syntax, pkg.TypesInfo})
		}
	}
	sources[root] = read
	return read
}

// stringValue returns the value of a constant string expression, and "" for any other.
func (f sourceFile) stringValue(expression ast.Expr) string {
	value := f.info.Types[expression].Value
	if value == nil || value.Kind() != constant.String {
		return ""
	}
	return constant.StringVal(value)
}
