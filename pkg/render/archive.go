package render

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// LoadArchive loads a chart from a .tgz file, such as `helm package` writes.
func LoadArchive(tgz []byte) (*Chart, error) {
	if len(tgz) > maxArchiveBytes {
		return nil, limitError("the chart archive is larger than %d MiB", maxArchiveBytes/mib)
	}
	spent := newBudget()
	if err := spent.chargeArchive(tgz, ""); err != nil {
		return nil, err
	}
	var files []file
	err := walkArchive(tgz, func(name string, header *tar.Header, content io.Reader) error {
		if !isFile(header) {
			return nil
		}
		data, err := readFile(name, header.Size, content)
		files = append(files, file{name, data})
		return err
	})
	if err != nil {
		return nil, err
	}
	return newChart(files, int(spent.bytes))
}

// walkArchive visits each entry, by its name in the chart.
func walkArchive(tgz []byte, visit func(name string, header *tar.Header, content io.Reader) error) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(tgz))
	if err != nil {
		return fmt.Errorf("not a chart archive (.tgz): %w", err)
	}
	// The tar reader consumes extended headers unseen, so bound the stream too.
	entries := tar.NewReader(io.LimitReader(unzipped, 2*maxUnpackedBytes))
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("the chart archive is damaged: %w", err)
		}
		name, inside := pathInChart(header.Name)
		if isFile(header) && !inside {
			return fmt.Errorf("the chart archive contains %.100q, which is outside the chart's directory; pack the chart with `helm package`", header.Name)
		}
		if err := visit(name, header, entries); err != nil {
			return err
		}
	}
}

func isFile(header *tar.Header) bool {
	return !header.FileInfo().IsDir() && header.Typeflag != tar.TypeXGlobalHeader
}

// pathInChart drops the top directory from the name of an archive entry.
func pathInChart(entry string) (name string, inside bool) {
	_, name, _ = strings.Cut(strings.ReplaceAll(entry, `\`, "/"), "/")
	name = path.Clean(name)
	return name, name != "." && fs.ValidPath(name)
}

// pack writes an archive with no times or owners in it. Its writes cannot fail:
// they go to memory, and the names were checked when the files were read.
func pack(files []file, directory string) []byte {
	directory = strings.NewReplacer(`\`, "_", "/", "_").Replace(directory)
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	entries := tar.NewWriter(zipped)
	for _, f := range files {
		data := f.data
		if bytes.HasPrefix(data, utf8BOM) {
			data = slices.Concat(utf8BOM, data) // loading removes one
		}
		_ = entries.WriteHeader(&tar.Header{Name: directory + "/" + f.name, Mode: 0o644, Size: int64(len(data))})
		_, _ = entries.Write(data)
	}
	_ = entries.Close()
	_ = zipped.Close()
	return out.Bytes()
}
