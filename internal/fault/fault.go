// Package fault holds the two ways in which a reconcile stops short on purpose:
// a Stall, which somebody must mend, and a Wait, which ends by itself. Any other
// error is a passing one, and is retried.
package fault

import (
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Stall is a problem that lasts until the spec or the cluster changes.
type Stall struct {
	// Reason is the condition reason.
	Reason string
	err    error
}

// Stalled returns a Stall. Its message should name the object, the cause and the remedy.
func Stalled(reason, format string, args ...any) error {
	return &Stall{Reason: reason, err: fmt.Errorf(format, args...)}
}

func (s *Stall) Error() string { return s.err.Error() }
func (s *Stall) Unwrap() error { return s.err }

// ReasonOf returns the reason of the Stall in err, or "".
func ReasonOf(err error) string {
	if stall, ok := errors.AsType[*Stall](err); ok {
		return stall.Reason
	}
	return ""
}

// Wait says that work is under way in the cluster.
type Wait struct {
	// After is when to look again. It is zero when a watch will tell.
	After   time.Duration
	message string
}

// Waiting returns a Wait that a watch will end.
func Waiting(format string, args ...any) error { return Polling(0, format, args...) }

// Polling returns a Wait for something that is not watched.
func Polling(after time.Duration, format string, args ...any) error {
	return &Wait{After: after, message: "waiting for " + fmt.Sprintf(format, args...)}
}

func (w *Wait) Error() string { return w.message }

// IsWait reports whether err is a Wait.
func IsWait(err error) bool {
	_, ok := errors.AsType[*Wait](err)
	return ok
}

// Rejected turns the API server's refusal of an object into a Stall, in the
// server's words. An error that may pass stays what it is.
func Rejected(ref object.Ref, err error) error {
	switch {
	case err == nil, ReasonOf(err) != "", IsWait(err):
		return err
	case LacksPermission(err):
		return Stalled(v1alpha1.ReasonPermissionDenied, "%s: %w", ref, err)
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsNotFound(err),
		apierrors.IsRequestEntityTooLargeError(err), apierrors.IsMethodNotSupported(err), IsWebhookDenial(err), IsMistyped(err):
		return Stalled(v1alpha1.ReasonObjectRefused, "the API server refuses %s: %w", ref, err)
	default:
		return fmt.Errorf("%s: %w", ref, err)
	}
}

// Worst returns the error that matters most: a Stall, then a passing error, then
// the Wait that ends soonest.
func Worst(errs ...error) error {
	var worst error
	for _, err := range errs {
		if severity(err) > severity(worst) {
			worst = err
		}
	}
	return worst
}

func severity(err error) int {
	wait, waiting := errors.AsType[*Wait](err)
	switch {
	case err == nil:
		return 0
	case waiting && wait.After == 0:
		return 1
	case waiting:
		return 2
	case ReasonOf(err) == "":
		return 3
	default:
		return 4
	}
}

// List joins items for a message, and counts those past limit.
func List(items []string, separator string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:limit], separator), separator, len(items)-limit)
}
