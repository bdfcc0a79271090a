package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"time"
)

// Every entry has the same time, so that the same commit gives the same checksums. Zip knows none before 1980.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// archive packs the binary in the platform's usual format.
func archive(goos string, binary, license []byte) (extension string, content []byte, err error) {
	var packed bytes.Buffer
	if goos == "windows" {
		extension, err = ".zip", writeZip(&packed, binary, license)
	} else {
		extension, err = ".tar.gz", writeTar(&packed, binary, license)
	}
	return extension, packed.Bytes(), err
}

// writeTar adds the names under which kubectl and oc find the plugin and its completion.
func writeTar(out io.Writer, binary, license []byte) (err error) {
	zipped := gzip.NewWriter(out)
	files := tar.NewWriter(zipped)
	add := func(header tar.Header, content []byte) {
		header.ModTime, header.Size = epoch, int64(len(content))
		err = errors.Join(err, files.WriteHeader(&header))
		_, failed := files.Write(content)
		err = errors.Join(err, failed)
	}
	add(tar.Header{Name: "LICENSE", Mode: 0o644}, license)
	add(tar.Header{Name: "refit", Mode: 0o755}, binary)
	for _, name := range []string{"kubectl-refit", "kubectl_complete-refit"} {
		add(tar.Header{Name: name, Mode: 0o755, Typeflag: tar.TypeSymlink, Linkname: "refit"}, nil)
	}
	return errors.Join(err, files.Close(), zipped.Close())
}

func writeZip(out io.Writer, binary, license []byte) error {
	files := zip.NewWriter(out)
	add := func(name string, content []byte) error {
		file, err := files.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: epoch})
		if err == nil {
			_, err = file.Write(content)
		}
		return err
	}
	return errors.Join(add("LICENSE", license), add("refit.exe", binary), files.Close())
}
