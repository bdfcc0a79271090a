package releasefile

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
)

const maxListed = 10

// Walk visits a file, or the YAML and JSON files of a directory. onlyFound is true for one that a recursive search came upon.
func (r Reader) Walk(path string, visit func(path string, onlyFound bool) error) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() || path == "-" {
		return visit(path, false) // That gives the error, if it is no file either.
	}
	var skipped []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		name = filepath.Join(path, name)
		target, err := os.Stat(name)
		switch isDirectory := err == nil && target.IsDir(); {
		case !isDirectory && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return visit(name, r.Recursive)
		case !isDirectory:
			return nil
		case !entry.IsDir():
			r.skip("%s is skipped, as it is a link to a directory: pass it with -f", name)
			return nil
		case entry.Name() == ".git":
			return fs.SkipDir
		case !r.Recursive:
			skipped = append(skipped, name)
			return fs.SkipDir
		default:
			return nil
		}
	})
	if len(skipped) > 0 {
		r.skip("these subdirectories are skipped: %s. To read them, pass -R", fault.List(skipped, ", ", maxListed))
	}
	return err
}

func (r Reader) mentionsRelease(data []byte) bool {
	data = bytes.ReplaceAll(data, []byte{0}, nil) // It may be UTF-16.
	return bytes.Contains(data, []byte(v1alpha1.ChartReleaseKind)) ||
		slices.ContainsFunc(r.Vendors, func(kind schema.GroupKind) bool { return bytes.Contains(data, []byte(kind.Group)) })
}

func (r Reader) skip(format string, args ...any) {
	if r.Skipped != nil {
		r.Skipped(fmt.Sprintf(format, args...))
	}
}
