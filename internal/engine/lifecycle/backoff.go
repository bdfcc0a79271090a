package lifecycle

import (
	"fmt"
	"strings"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
)

const (
	// A release that is stuck is retried as its results ask for eagerFor, and ever more rarely until settledAfter.
	eagerFor     = 30 * time.Second
	settledAfter = 3 * time.Minute
	// From then on, a retry is followed by a pause for each request that it made. With a probe, it is only a backstop.
	pausePerRequest       = 45 * time.Second
	pausePerProbedRequest = 4 * time.Minute
	probeInterval         = time.Minute
)

// Backoff says how long a stuck release is left alone. A pause of zero asks for none.
type Backoff struct {
	// Retry is the pause before the next whole attempt, and Probe the one between probes.
	Retry, Probe time.Duration
}

// BackoffFor keeps a release that has been stuck in the same way for some time under two requests a minute.
func BackoffFor(stuck time.Duration, requests int, hasProbe bool) Backoff {
	spread := time.Duration(requests) * pausePerRequest
	switch {
	case stuck < eagerFor:
		return Backoff{}
	case stuck < settledAfter:
		return Backoff{Retry: min(stuck/4, spread)}
	case hasProbe:
		return Backoff{Retry: time.Duration(requests) * pausePerProbedRequest, Probe: probeInterval}
	default:
		return Backoff{Retry: spread}
	}
}

// Obstacle describes all that a release retries in vain. It is "" unless the release is stalled or degraded, or fails for a cause that has a probe.
func Obstacle(f Facts, hasProbe bool) string {
	stuck := conditionOf(f.Saved.Conditions, v1alpha1.ConditionStalled).Reason != "" ||
		conditionOf(f.Saved.Conditions, v1alpha1.ConditionReady).Reason == v1alpha1.ReasonDegraded
	if f.Results.unsaved() || (!stuck && !hasProbe) {
		return ""
	}
	var obstacle strings.Builder
	obstacle.WriteString(string(StateOf(f)))
	for _, result := range f.Results {
		if result.Kind == Transient && !hasProbe {
			return ""
		}
		switch {
		case result.Kind == Waiting && result.After > 0:
			obstacle.WriteString("\n" + result.Message)
		case result.Kind != Waiting && result.stopped(): // The words of a rejection may differ each time, as by a request's number.
			fmt.Fprint(&obstacle, "\n", result.Action, result.Reason, result.Object)
		}
	}
	return obstacle.String()
}

// Repeat returns the facts of a reconcile that would end as the last one did, but for what the clock has changed.
func Repeat(f, last Facts) Facts {
	f.Inputs, f.Draft, f.Results = last.Inputs, last.Draft, last.Results
	if worst := f.worstResult(); worst.taken() {
		f.History = After(f, worst).History
	}
	return f
}
