package render

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"helm.sh/helm/v4/pkg/ignore"
)

// LoadFS loads the chart in the directory dir of fsys. As Helm does, it leaves out
// what .helmignore names and follows symbolic links.
func LoadFS(fsys fs.FS, dir string) (*Chart, error) {
	rules, err := ignoreRules(fsys, dir)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path.Join(dir, ignore.HelmIgnore), err)
	}
	directory := dirReader{fsys: fsys, root: dir, rules: rules, spent: newBudget()}
	if err := directory.readDir(""); err != nil {
		return nil, err
	}
	return newChart(directory.files, int(directory.spent.bytes))
}

func ignoreRules(fsys fs.FS, dir string) (*ignore.Rules, error) {
	data, err := fs.ReadFile(fsys, path.Join(dir, ignore.HelmIgnore))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	rules, err := ignore.Parse(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	rules.AddDefaults()
	return rules, nil
}

// dirReader walks a chart directory. Unlike fs.WalkDir, it follows links.
type dirReader struct {
	fsys  fs.FS
	root  string
	rules *ignore.Rules
	spent *budget
	files []file
}

func (r *dirReader) readDir(dir string) error {
	entries, err := fs.ReadDir(r.fsys, path.Join(r.root, dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := r.readEntry(path.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (r *dirReader) readEntry(name string) error {
	info, err := fs.Stat(r.fsys, path.Join(r.root, name))
	if err != nil {
		return err
	}
	if r.rules.Ignore(name, info) {
		return nil
	}
	if err := r.spent.count(name); err != nil {
		return err
	}
	if info.IsDir() {
		return r.readDir(name)
	}
	if !info.Mode().IsRegular() || strings.Contains(name, `\`) {
		return fmt.Errorf("%q is not a regular file with a portable name; remove it or add it to .helmignore", name)
	}
	if info.Size() > maxUnpackedBytes {
		return errChartTooLarge
	}
	data, err := fs.ReadFile(r.fsys, path.Join(r.root, name))
	if err != nil {
		return err
	}
	r.files = append(r.files, file{name, bytes.TrimPrefix(data, utf8BOM)})
	return r.spent.charge(name, int64(len(data)), bytes.NewReader(data))
}
