package pack

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// tree writes files below a directory, and keeps the first error.
type tree struct {
	dir string
	err error
}

func (t *tree) path(name string) string { return filepath.Join(t.dir, filepath.FromSlash(name)) }

func (t *tree) add(name string, data []byte) {
	if t.err == nil && !fs.ValidPath(name) {
		t.err = fmt.Errorf("%q cannot be the name of a file", name)
	}
	if t.err == nil {
		t.err = os.MkdirAll(filepath.Dir(t.path(name)), 0o755)
	}
	if t.err == nil {
		t.err = os.WriteFile(t.path(name), data, 0o644)
	}
}

func (t *tree) addYAML(name string, objects ...any) {
	data, err := encode(objects...)
	if err != nil && t.err == nil {
		t.err = fmt.Errorf("encoding %s: %w", name, err)
	}
	t.add(name, data)
}

// checkOutput allows only an empty directory to be replaced, or an earlier try at the same release.
func checkOutput(dir string, config *Config) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	held, err := readRecord(dir)
	if err != nil {
		return fmt.Errorf("%s is not empty, and is no packed release: choose another --output", dir)
	}
	if held.Name != config.Name || held.Version != config.Version {
		return fmt.Errorf("%s contains %s %s: choose another --output, and give that directory as --previous", dir, held.Name, held.Version)
	}
	for _, entry := range entries {
		if !outputs[entry.Name()] {
			return fmt.Errorf("%s would be replaced, but contains %s, which is not part of a packed release: move that", dir, entry.Name())
		}
	}
	return nil
}

// outputs names all that a packed release has at its top.
var outputs = map[string]bool{
	recordFile: true, manifestsFile: true, samplesDir: true, homeDir: true, "Dockerfile": true,
	bundleDir: true, "bundle.Dockerfile": true, catalogDir: true, imagesDir: true,
}

// replaceDir has fill write a new directory beside dir, and swaps it in only if that succeeds.
func replaceDir(dir string, fill func(*tree) error) (err error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dir), ".pack-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	out, old := &tree{dir: filepath.Join(scratch, "new")}, filepath.Join(scratch, "old")
	if err := fill(out); err != nil {
		return err
	}
	if err := os.Rename(dir, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(out.dir, dir)
}
