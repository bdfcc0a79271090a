package lifecycle

import (
	"fmt"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// testOnRequest changes neither the history nor the conditions: the result is only reported.
func testOnRequest(f Facts, _ State) Decision {
	answered := f.Saved.TestRequest
	if f.TestRequest == "" || f.Preview || (answered != nil && answered.Value == f.TestRequest && answered.Result != v1alpha1.TestRunning) {
		return Decision{}
	}
	return f.onceFor(RunTests, f.History.Latest(), "the release is annotated with "+v1alpha1.AnnotationTest)
}

// answerTest returns status.testRequest.
func (f Facts) answerTest() *v1alpha1.TestRequest {
	run, saved := f.Results.of(RunTests), f.Saved.TestRequest
	switch {
	case f.TestRequest == "":
		return nil
	case !run.taken():
		return saved
	}
	answer := &v1alpha1.TestRequest{Value: f.TestRequest, Revision: run.Revision.Number, StartedAt: timestamp(f.Now), Message: run.Message}
	if saved != nil && saved.Value == answer.Value && saved.Revision == answer.Revision {
		answer.StartedAt = saved.StartedAt
	}
	switch {
	case run.Kind == Done && run.Tests == 0:
		answer.Result, answer.Message = v1alpha1.TestPassed, "the chart has no test to run"
	case run.Kind == Done:
		answer.Result, answer.Message = v1alpha1.TestPassed, fmt.Sprintf("%d of %[1]d test hooks succeeded", run.Tests)
	case run.Kind == Stalled:
		answer.Result, answer.Log = v1alpha1.TestFailed, run.Log
	case f.Now.Sub(answer.StartedAt.Time) >= f.Policy.Timeout:
		answer.Result, answer.Message = v1alpha1.TestFailed, fmt.Sprintf("the tests have not ended after %s: %s", f.Policy.Timeout, run.Message)
	default:
		answer.Result = v1alpha1.TestRunning
	}
	return answer
}

func (f Facts) untilTestTimeout() time.Duration {
	answer := f.answerTest()
	if answer == nil || answer.Result != v1alpha1.TestRunning {
		return 0
	}
	return answer.StartedAt.Add(f.Policy.Timeout).Sub(f.Now)
}

// AsTesting returns a copy of a deployed revision from which its tests can be run.
func AsTesting(revision v1alpha1.Revision) v1alpha1.Revision {
	enter(&revision, v1alpha1.PhaseTesting)
	revision.EarlyHooks, revision.Failure = "", nil
	return revision
}
