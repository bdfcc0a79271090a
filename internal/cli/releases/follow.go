package releases

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
)

// debounce is how long a burst of changes may last before it is shown.
const debounce = 250 * time.Millisecond

// Follow calls show now and after each change to the named release, or for "" to
// those that List returns, until ctx ends. If every is not zero, it also calls it that often.
func (c Client) Follow(ctx context.Context, namespace, name, selector string, every time.Duration, show func() error) error {
	for ctx.Err() == nil {
		changes, err := c.watch(ctx, namespace, name, selector)
		if every > 0 && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) { // There may be only vendors' kinds.
			changes, err = watch.NewProxyWatcher(make(chan watch.Event)), nil
		}
		if err == nil {
			err = follow(ctx, changes, every, show)
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("watching releases: %w", err)
		}
	}
	return nil
}

// follow returns without an error when the server ends the watch, as it does from time to time.
func follow(ctx context.Context, changes watch.Interface, every time.Duration, show func() error) error {
	defer changes.Stop()
	tick, due := time.Tick(every), time.After(0)
	for {
		select {
		case <-ctx.Done():
			return nil
		case _, open := <-changes.ResultChan():
			if !open {
				return nil
			}
		case <-tick:
		case <-due:
			if err := show(); err != nil {
				return err
			}
			due = nil
			continue
		}
		if due == nil {
			due = time.After(debounce)
		}
	}
}
