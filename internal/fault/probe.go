package fault

import (
	"context"
	"errors"
)

// Probe finds out by a single request whether the cause of an error is still there. In doubt it says no.
type Probe func(context.Context) (lasts bool)

type probed struct {
	error
	probe Probe
}

func (p probed) Unwrap() error { return p.error }

// WithProbe returns err with a Probe, which may be nil.
func WithProbe(err error, probe Probe) error { return probed{err, probe} }

// ProbeOf returns the first Probe in err, or nil.
func ProbeOf(err error) Probe {
	found, _ := errors.AsType[probed](err)
	return found.probe
}

// InTurn returns a Probe that asks the next of some probes each time. The cause lasts while they all say so.
func InTurn(probes ...Probe) Probe {
	asked := 0
	return func(ctx context.Context) bool {
		asked++
		return probes[asked%len(probes)](ctx)
	}
}
