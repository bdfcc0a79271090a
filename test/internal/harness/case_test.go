package harness

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"
)

func TestACheckThatTimesOutDoesNotHold(t *testing.T) {
	for _, cause := range []error{context.DeadlineExceeded, context.Canceled} {
		if err := holds(0, func() error { return fmt.Errorf("reading: %w", cause) }); !errors.Is(err, cause) {
			t.Errorf("a check that failed with %q gave %v", cause, err)
		}
	}
}

func TestTheLastCheckBeginsAfterThePeriod(t *testing.T) {
	began := time.Now()
	var last time.Time
	err := holds(pollInterval/2, func() error {
		last = time.Now()
		return nil
	})
	if err != nil || last.Sub(began) < pollInterval/2 {
		t.Errorf("the last check began after %s, and gave %v", last.Sub(began), err)
	}
}
