package compat

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

// A rollout halts at two failures. Its identifier includes the operator's version, so the
// checkout's begins another, which may fail two more releases before it halts again.
const (
	fleetSize      = 6
	failuresToHalt = 2
)

func haltedRollout(s *scene) {
	repository := &harness.Repository{}
	server := httptest.NewServer(repository)
	s.T.Cleanup(server.Close)
	publish := func(version string, replacements ...string) {
		s.Must(repository.Publish("shop", version, shopVersion(s.T, version, append(replacements, `hook: ""`, "hook: pre-upgrade")...)))
	}
	publish("1.0.0")
	generated := map[string]map[string]string{}
	for i := range fleetSize {
		name := fmt.Sprint("shop-", i)
		s.Release(name, fmt.Sprintf("chart: {name: shop, repository: %q}, management: Automatic, values: {%s}", server.URL, onePod))
		generated[name] = nil
	}
	for name := range generated {
		s.Ready(name)
		generated[name] = s.generated(name)
	}
	pods := s.uids("Pod")
	// The message changes too, because an upgrade that changes only hooks does not wait for a wave.
	publish("1.1.0", "message: hello", "message: broken", `hookBehaviour: ""`, failingHook)
	failed, queued := s.awaitHalt("")
	s.same("the failures under the released operator", failuresToHalt, len(failed))
	rollout := harness.Get[v1alpha1.ChartRelease](s.Case, failed[0]).Status.History[0].Rollout
	hooks := s.uids("Job")

	s.takeOver()
	nowFailed, stillQueued := s.awaitHalt(rollout)
	if len(nowFailed) > 2*failuresToHalt {
		s.T.Errorf("of the queued releases %v, only %v are spared", queued, stillQueued)
	}
	for _, write := range s.writes() {
		if slices.ContainsFunc(slices.Concat(failed, stillQueued), func(name string) bool { return strings.Contains(write, name) }) {
			s.T.Errorf("a release that had failed, or is still queued, was touched: %s", write)
		}
	}
	for job, uid := range hooks {
		s.same("the failed "+job, uid, s.uids("Job")[job])
	}

	publish("1.1.1", "message: hello", "message: fixed")
	for name, values := range generated {
		s.Await(name, "to run the fix", func(release *v1alpha1.ChartRelease) error {
			if status := release.Status; status.ObservedState.Version != "1.1.1" || status.ReconciledVersion != nextVersion+"-1" {
				return fmt.Errorf("it has %+v", status.Conditions)
			}
			return nil
		})
		s.same("the generated values of "+name, values, s.generated(name))
	}
	s.stillHas(pods)
}

// awaitHalt waits until each release has either failed, or runs its old version in a halted rollout other than the given one.
func (s *scene) awaitHalt(earlier string) (failed, queued []string) {
	s.T.Helper()
	s.Eventually("the rollout to halt", func() error {
		var releases v1alpha1.ChartReleaseList
		if err := s.Client.List(s.T.Context(), &releases, client.InNamespace(s.Namespace)); err != nil {
			return err
		}
		failed, queued = nil, nil
		for _, release := range releases.Items {
			conditions := release.Status.Conditions
			stalled, upToDate := meta.FindStatusCondition(conditions, v1alpha1.ConditionStalled), meta.FindStatusCondition(conditions, v1alpha1.ConditionUpToDate)
			switch {
			case stalled != nil && stalled.Reason == v1alpha1.ReasonHookFailed:
				failed = append(failed, release.Name)
			case upToDate != nil && upToDate.Reason == v1alpha1.ReasonRolloutHalted && (earlier == "" || !strings.Contains(upToDate.Message, earlier)) &&
				meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady):
				queued = append(queued, release.Name)
			default:
				return fmt.Errorf("%s has %+v", release.Name, conditions)
			}
		}
		return nil
	})
	return failed, queued
}
