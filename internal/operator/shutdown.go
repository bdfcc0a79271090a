package operator

import (
	"context"
	"errors"

	"github.com/go-logr/logr"
)

// lostLease is the manager's message for a lease that it has just released. It exports no error to compare with.
const lostLease = "leader election lost"

// QuietShutdown returns a logger for which, once ctx has ended, a request that was cut short
// or a lease that was given up is no error. The libraries log both as errors, with a stack.
func QuietShutdown(ctx context.Context, log logr.Logger) logr.Logger {
	return log.WithSink(shutdownSink{log.GetSink(), ctx.Err})
}

type shutdownSink struct {
	logr.LogSink
	ended func() error
}

func (s shutdownSink) Error(err error, message string, keysAndValues ...any) {
	if s.ended() == nil || err == nil || (!errors.Is(err, context.Canceled) && err.Error() != lostLease) {
		s.LogSink.Error(err, message, keysAndValues...)
	} else if s.Enabled(1) {
		s.Info(1, message, append(keysAndValues, "error", err.Error())...)
	}
}

func (s shutdownSink) WithValues(keysAndValues ...any) logr.LogSink {
	return shutdownSink{s.LogSink.WithValues(keysAndValues...), s.ended}
}

func (s shutdownSink) WithName(name string) logr.LogSink {
	return shutdownSink{s.LogSink.WithName(name), s.ended}
}
