package lifecycle

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
)

var noon = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

const timeout = 10 * time.Minute

func inputsOf(request string) v1alpha1.Inputs {
	return v1alpha1.Inputs{Operator: "1.0.0", Chart: "sha256:chart", Request: request}
}

// revisionOf returns an upgrade that began at noon, from the request "same".
func revisionOf(number int32, phase v1alpha1.Phase) v1alpha1.Revision {
	return v1alpha1.Revision{
		Number: number, Operation: v1alpha1.OperationUpgrade, Phase: phase, StartedAt: metav1.NewTime(noon),
		ChartName: "web", Chart: v1alpha1.ObservedState{Version: fmt.Sprintf("%d.0.0", number)}, Inputs: inputsOf("same"), Digest: fmt.Sprint(number),
	}
}

func failed(revision v1alpha1.Revision, reason string) v1alpha1.Revision {
	revision.Failure = &v1alpha1.Failure{Reason: reason, Message: "it failed"}
	return revision
}

// factsOf returns those of a release at noon, which an operator has attended for an hour.
func factsOf(history ...v1alpha1.Revision) Facts {
	return Facts{
		Now: noon, DeletedAt: noon, AttendedSince: noon.Add(-time.Hour), Generation: 1, Operator: Operator{Name: "refit", Version: "1.0.0"}, Policy: Policy{Timeout: timeout},
		Wording: func(remedy fault.Remedy) string { return fmt.Sprint("Remedy ", remedy.Kind) },
		Saved:   &v1alpha1.ChartReleaseStatus{History: history, ObservedGeneration: 1},
	}
}

// script says how actions end. One that it lacks is done, and finds the request "same".
type script map[Action]Result

func ends(kind Kind) Result {
	return Result{Outcome: Outcome{Kind: kind, Message: "it is " + string(kind)}}
}

func stalls(reason string) Result {
	return Result{Outcome: Outcome{Kind: Stalled, Reason: reason, Message: "it stalls", Since: noon}}
}

func resolves(request string) Result {
	return Result{Outcome: Outcome{Kind: Done}, Inputs: &Inputs{Inputs: inputsOf(request)}, Versions: &Versions{}}
}

func (s script) answer(_ Facts, decision Decision) Result {
	result, scripted := s[decision.Action]
	switch {
	case scripted:
		return result
	case decision.Action == Resolve:
		return resolves("same")
	case decision.Action == Begin:
		return Result{Outcome: Outcome{Kind: Done}, Digest: "stored"}
	default:
		return ends(Done)
	}
}

// reconcile runs the loop, and returns the last facts and the actions that were taken.
func reconcile(t *testing.T, f Facts, answer func(Facts, Decision) Result) (Facts, []Action) {
	t.Helper()
	var taken []Action
	for f = Start(f); len(taken) < 50; {
		decision := Next(f)
		if decision.Why == "" {
			t.Fatalf("%s in state %s has no reason", decision.Action, decision.State)
		}
		if decision.Action == None {
			return f, taken
		}
		result := answer(f, decision)
		result.Decision, taken = decision, append(taken, decision.Action)
		f = After(f, result)
	}
	t.Fatalf("the reconcile does not end: %v", taken)
	return f, nil
}
