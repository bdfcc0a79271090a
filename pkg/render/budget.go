package render

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/refit-operator/refit/internal/expansion"
)

var utf8BOM = []byte("\xef\xbb\xbf")

// budget counts what has been read of one chart, packed subcharts included, so
// that loading stops at a limit before the memory is spent.
type budget struct {
	entries int
	bytes   int64
	yaml    *expansion.Budget
}

func newBudget() *budget { return &budget{yaml: expansion.NewBudget()} }

// chargeArchive charges for an archive that lies at prefix in the top chart. It keeps none of its files.
func (b *budget) chargeArchive(tgz []byte, prefix string) error {
	return walkArchive(tgz, func(name string, header *tar.Header, content io.Reader) error {
		if err := b.count(prefix + name); err != nil || !isFile(header) {
			return err
		}
		return b.charge(prefix+name, header.Size, content)
	})
}

// count charges for a file or directory at the given path from the top chart.
func (b *budget) count(name string) error {
	if b.entries++; b.entries > maxFiles {
		return limitError("the chart has more than %d files and directories", maxFiles)
	}
	if strings.Count(name, "/") >= maxPathDepth || len(name) > maxPathBytes {
		return limitError("the path %.100q is more than %d directories deep or %d bytes long", name, maxPathDepth, maxPathBytes)
	}
	return nil
}

// charge charges for a file's content. It reads only what Helm's loader would make more of.
func (b *budget) charge(name string, size int64, content io.Reader) error {
	if size < 0 || size > maxUnpackedBytes-b.bytes {
		return errChartTooLarge
	}
	b.bytes += size
	limit, chargeData := int64(expansion.MaxBytes), b.yaml.Charge
	switch {
	case isPackedSubchart(name): // Helm unpacks it with a new allowance.
		limit, chargeData = maxArchiveBytes, func(tgz []byte) error { return b.chargeArchive(tgz, name+"/") }
	case pathInSubchart(name) == "values.yaml":
		chargeData = b.yaml.ChargeDocuments
	case !isParsedOnLoad(name):
		return nil
	}
	if size > limit {
		return limitError("the chart's %.100s is larger than %d MiB", name, limit/mib)
	}
	data, err := readFile(name, size, content)
	if err != nil {
		return err
	}
	if err := chargeData(data); err != nil {
		return fmt.Errorf("%.100s: %w", name, err)
	}
	return nil
}

// readFile returns a file's content without a byte order mark.
func readFile(name string, size int64, content io.Reader) ([]byte, error) {
	data := make([]byte, size)
	if _, err := io.ReadFull(content, data); err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return bytes.TrimPrefix(data, utf8BOM), nil
}

// pathInSubchart strips each leading charts/<name>/ from a path.
func pathInSubchart(name string) string {
	for {
		parts := strings.SplitN(name, "/", 3)
		if len(parts) < 3 || parts[0] != "charts" || isHiddenSubchart(parts[1]) {
			return name
		}
		name = parts[2]
	}
}

func isHiddenSubchart(name string) bool { return strings.IndexAny(name, "_.") == 0 }

func isPackedSubchart(name string) bool {
	dir, base := path.Split(pathInSubchart(name))
	return dir == "charts/" && path.Ext(base) == ".tgz" && !isHiddenSubchart(base)
}

func isParsedOnLoad(name string) bool {
	switch pathInSubchart(name) {
	case "values.yaml", "Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock":
		return true
	}
	return false
}
