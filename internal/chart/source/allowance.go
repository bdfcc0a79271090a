package source

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"runtime"

	"github.com/refit-operator/refit/internal/fair"
)

const (
	// A download needs a slot to grow past smallBytes, and the only one to grow past mediumBytes.
	smallBytes  = 512 << 10
	mediumBytes = 8 * mib
	mediumSlots = 3
	// maxNamespaceFetches bounds the small downloads of one namespace.
	maxNamespaceFetches = 16
)

// memory is what all downloads share. Namespaces take turns, and a small download waits for no other namespace's.
type memory struct {
	small, medium, large, unpacking fair.Slots
}

func newMemory() *memory {
	return &memory{
		small:  fair.Slots{Size: math.MaxInt, PerNamespace: maxNamespaceFetches},
		medium: fair.Slots{Size: mediumSlots, PerNamespace: 1}, large: fair.Slots{Size: 1}, unpacking: fair.Slots{Size: 1},
	}
}

// allowance is how much memory one fetch may fill. It lasts until what was read has been parsed.
type allowance struct {
	*memory
	request fair.Request
	bytes   int
	release func()
}

type allowanceKey struct{}

// allow returns the context of a fetch. Call end after it.
func (m *memory) allow(ctx context.Context, namespace string) (_ context.Context, end func(), err error) {
	a := &allowance{memory: m, request: fair.Request{Namespace: namespace}, release: func() {}}
	return context.WithValue(ctx, allowanceKey{}, a), a.end, a.grow(ctx)
}

func allowanceOf(ctx context.Context) *allowance { return ctx.Value(allowanceKey{}).(*allowance) }

func (a *allowance) grow(ctx context.Context) error {
	slots, size := &a.small, smallBytes
	switch a.bytes {
	case smallBytes:
		slots, size = &a.medium, mediumBytes
	case mediumBytes:
		slots, size = &a.large, math.MaxInt
	}
	release, err := slots.Acquire(ctx, a.request)
	if err != nil {
		return unavailable("other downloads have kept this one waiting")
	}
	a.release()
	a.bytes, a.release = size, release
	return nil
}

func (a *allowance) end() {
	if a.bytes > mediumBytes {
		runtime.GC() // Or the next large download would come on top of this one's garbage.
	}
	a.release()
}

// read reads a body in pieces, so that one which is too large is never copied.
func (a *allowance) read(ctx context.Context, body io.Reader, limit int, what string) ([]byte, error) {
	var pieces [][]byte
	for size := 0; size <= limit; {
		if size >= a.bytes {
			if err := a.grow(ctx); err != nil {
				return nil, err
			}
		}
		piece := bytes.NewBuffer(make([]byte, 0, min(size, smallBytes)+bytes.MinRead))
		n, err := io.CopyN(piece, body, smallBytes)
		size, pieces = size+int(n), append(pieces, piece.Bytes())
		if errors.Is(err, io.EOF) && size <= limit {
			return bytes.Join(pieces, nil), nil
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return nil, tooLarge(what, limit)
}
