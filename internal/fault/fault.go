// Package fault holds the two ways in which a reconcile stops short on purpose:
// a Stall, which somebody must fix, and a Wait, which ends by itself. Any other
// error is transient, and is retried.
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
	// Object is what the problem is about, if that is one object.
	Object object.Ref
	// Cause names the object and says what is wrong. It also gives a remedy that is the same for every front end.
	Cause error
	// Remedy is one that each front end words for itself. Error leaves it out: show a Stall by Explain.
	Remedy Remedy

	// parts are the Stalls that JoinStalls was given.
	parts []error
}

// Stalled returns a Stall. Its message should name the object, the cause and the remedy.
func Stalled(reason, format string, args ...any) error {
	return &Stall{Reason: reason, Cause: fmt.Errorf(format, args...)}
}

// JoinStalls returns one Stall for several, with the reason and object of the first, or nil for none.
func JoinStalls(stalls ...error) error {
	if len(stalls) == 0 {
		return nil
	}
	return &Stall{Reason: ReasonOf(stalls[0]), Object: ObjectOf(stalls[0]), Cause: errors.Join(stalls...), parts: stalls}
}

func (s *Stall) Error() string { return s.Cause.Error() }
func (s *Stall) Unwrap() error { return s.Cause }

// ReasonOf returns the reason of the Stall in err, or "".
func ReasonOf(err error) string { return stallIn(err).Reason }

// ObjectOf returns the object of the Stall in err, or the zero Ref.
func ObjectOf(err error) object.Ref { return stallIn(err).Object }

func stallIn(err error) Stall {
	stall, ok := errors.AsType[*Stall](err)
	if !ok {
		return Stall{}
	}
	return *stall
}

// Wait says that work is under way.
type Wait struct {
	// After is when to requeue. It is zero when a watch will enqueue the release.
	After time.Duration
	// Inconclusive is true if the work has yet to be tried, so the Wait does not show that an earlier Stall is over.
	Inconclusive bool
	message      string
}

// Waiting returns a Wait that a watch will end.
func Waiting(format string, args ...any) error { return Polling(0, format, args...) }

// Polling returns a Wait for something that is not watched.
func Polling(after time.Duration, format string, args ...any) error {
	return &Wait{After: after, message: "waiting for " + fmt.Sprintf(format, args...)}
}

// Postponed returns an inconclusive Wait.
func Postponed(after time.Duration, format string, args ...any) error {
	return &Wait{After: after, Inconclusive: true, message: "waiting for " + fmt.Sprintf(format, args...)}
}

func (w *Wait) Error() string { return w.message }

// Elaborate returns a copy of the Wait in err that also gives a cause, and polls at least so often.
func Elaborate(err error, cause string, after time.Duration) error {
	wait, _ := errors.AsType[*Wait](err)
	elaborate := *wait
	if cause != "" {
		elaborate.message += ": " + cause
	}
	if elaborate.After == 0 || after < elaborate.After {
		elaborate.After = after
	}
	return &elaborate
}

// IsWait reports whether err is a Wait.
func IsWait(err error) bool {
	_, ok := errors.AsType[*Wait](err)
	return ok
}

// Rejected turns the API server's rejection of an object into a Stall, in the
// server's words. A transient error stays one.
func Rejected(ref object.Ref, err error) error {
	switch {
	case err == nil, ReasonOf(err) != "", IsWait(err):
		return err
	case LacksPermission(err):
		return &Stall{Reason: v1alpha1.ReasonPermissionDenied, Object: ref, Cause: fmt.Errorf("%s: %w", ref, err)}
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsNotFound(err),
		apierrors.IsRequestEntityTooLargeError(err), apierrors.IsMethodNotSupported(err), IsWebhookDenial(err), IsMistyped(err):
		return &Stall{Reason: v1alpha1.ReasonObjectRefused, Object: ref, Cause: fmt.Errorf("the API server rejects %s: %w", ref, err)}
	default:
		return fmt.Errorf("%s: %w", ref, err)
	}
}

// Worst returns the error that matters most: a Stall, then a transient error, then
// a Wait. Of several that poll, it returns the first, with the shortest pause.
func Worst(errs ...error) error {
	var worst error
	for _, err := range errs {
		if severity(err) > severity(worst) {
			worst = err
		}
		if pause := pauseOf(err); pause > 0 && pause < pauseOf(worst) {
			first, _ := errors.AsType[*Wait](worst)
			sooner := *first
			sooner.After, worst = pause, &sooner
		}
	}
	return worst
}

// pauseOf is zero for all but a Wait that polls.
func pauseOf(err error) time.Duration {
	if wait, waiting := errors.AsType[*Wait](err); waiting {
		return wait.After
	}
	return 0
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
