package render

import (
	"bytes"
	"fmt"
	"io"
	"path"
	"strings"
)

var utf8BOM = []byte("\xef\xbb\xbf")

// budget counts what has been read of one chart, packed subcharts included, so
// that loading stops at a limit before the memory is spent.
type budget struct {
	entries   int
	bytes     int64
	yamlBytes int64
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

// read charges for a file's content and returns it without a byte order mark.
func (b *budget) read(name string, size int64, r io.Reader) ([]byte, error) {
	if size < 0 || size > maxUnpackedBytes-b.bytes {
		return nil, limitError("the unpacked chart is larger than %d MiB", maxUnpackedBytes/mib)
	}
	b.bytes += size
	if isParsedOnLoad(name) {
		if b.yamlBytes += size; b.yamlBytes > maxValuesBytes {
			return nil, limitError("the chart's values.yaml and Chart.yaml files are larger than %d MiB in all", maxValuesBytes/mib)
		}
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	// Helm unpacks a packed subchart with a new allowance, so charge for it here.
	if isPackedSubchart(name) {
		if _, err := b.unpack(data, name+"/"); err != nil {
			return nil, fmt.Errorf("subchart %s: %w", path.Base(name), err)
		}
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
