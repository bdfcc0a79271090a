// Package expansion bounds what input may grow to when it is parsed or unpacked, before the memory is spent.
// Its errors never quote the input.
package expansion

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
)

// ErrLimit is the cause of every error that is about a limit.
var ErrLimit = errors.New("limit exceeded")

// A stream may unpack to gunzipFloor, and to gunzipRatio times its size more. Manifests shrink to about a tenth.
const (
	gunzipFloor = 32 << 20
	gunzipRatio = 30
)

// Gunzip unpacks a stream that stays within limit, and in proportion to its size.
func Gunzip(packed []byte, limit int) ([]byte, error) {
	return GunzipTrusted(packed, min(limit, gunzipFloor+gunzipRatio*len(packed)))
}

// GunzipTrusted unpacks a stream that stays within limit. It measures that first.
func GunzipTrusted(packed []byte, limit int) ([]byte, error) {
	size, err := GunzipTo(io.Discard, packed, limit)
	if err != nil {
		return nil, err
	}
	content := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = GunzipTo(content, packed, limit)
	return content.Bytes(), err
}

// GunzipTo writes what a stream unpacks to, up to limit.
func GunzipTo(out io.Writer, packed []byte, limit int) (size int64, err error) {
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return 0, fmt.Errorf("unpacking it: %w", err)
	}
	size, err = io.Copy(out, io.LimitReader(unpacked, int64(limit)+1))
	if size > int64(limit) {
		return 0, fmt.Errorf("%w: it unpacks to more than %d MiB", ErrLimit, limit>>20)
	}
	return size, err
}
