package operator

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
)

func TestQuietShutdown(t *testing.T) {
	cutShort := fmt.Errorf("reading the answer: %w", context.Canceled)
	for name, c := range map[string]struct {
		err       error
		stopping  bool
		wantError bool
	}{
		"a request is cut short by the shutdown": {cutShort, true, false},
		"the lease is given up":                  {errors.New(lostLease), true, false},
		"another error during the shutdown":      {errors.New("forbidden"), true, true},
		"an error without a value":               {nil, true, true},
		"a request is cut short while running":   {cutShort, false, true},
		"the lease is lost while running":        {errors.New(lostLease), false, true},
	} {
		ctx, stop := context.WithCancel(t.Context())
		var line string
		log := QuietShutdown(ctx, funcr.New(func(_, written string) { line = written }, funcr.Options{Verbosity: 1})).WithName("part").WithValues("name", "web")
		if c.stopping {
			stop()
		}
		log.Error(c.err, "it happened")
		stop()
		if isError := !strings.Contains(line, `"level"=1`); isError != c.wantError || !strings.Contains(line, `"msg"="it happened"`) || !strings.Contains(line, `"name"="web"`) {
			t.Errorf("%s: the log has %q", name, line)
		}
	}
}
