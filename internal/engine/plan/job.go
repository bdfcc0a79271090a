package plan

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/object"
)

// These begin the Applied of a Job that was seen to fail, and of one that may then run again. The hash of its intent follows.
const (
	failedRun  = "failed-"
	retriedRun = "retried-"
)

// hasRun reports whether a Job that is deleted, or being deleted, ran to its end as the chart has it now.
func (g *Goal) hasRun(o *Observation) bool {
	if o.Ref.GroupKind() != object.Job {
		return false
	}
	_, expires := fields.Pointer{"spec", "ttlSecondsAfterFinished"}.Get(o.Intent.Object)
	applied := g.Inventory[o.Ref.Key()].Applied
	runsAgain := !g.Settled && (!expires || strings.HasPrefix(applied, retriedRun))
	return strings.HasSuffix(applied, "-"+o.Hash()) && !runsAgain && lastHealth(o.Live).Finished
}

// keepRun does not run such a Job again. If it failed, it goes on counting as failed.
func (g *Goal) keepRun(step *Step) {
	listed := g.Inventory[step.Ref.Key()]
	step.Action, step.Summary = Keep, nil
	if !g.Settled && (strings.HasPrefix(listed.Applied, failedRun) || lastHealth(step.Live).Failed) {
		step.Summary = &kube.Summary{ObjectMeta: metav1.ObjectMeta{UID: types.UID(listed.UID)}, State: kube.State{
			Owner: g.Owner, Intent: step.Hash(), Health: health.Health{
				Awaited: "it failed and was removed; to run it again, annotate the release with " + v1alpha1.AnnotationRetry, Failed: true, Finished: true,
			},
		}}
	}
}

// lastHealth sees past the deletion of a Job. One that is gone is taken to have finished.
func lastHealth(job *unstructured.Unstructured) health.Health {
	if job == nil {
		return health.Health{Finished: true}
	}
	job = job.DeepCopy()
	job.SetDeletionTimestamp(nil)
	return health.Of(job)
}

// RetryFailedRuns lets a revision that is under way run again the Jobs that failed and were deleted.
func (i Inventory) RetryFailedRuns() {
	for key, child := range i {
		if intent, failed := strings.CutPrefix(child.Applied, failedRun); failed {
			child.Applied = retriedRun + intent
			i[key] = child
		}
	}
}

// PresumeRun lists a Job of a restored revision that was deployed as having run. It ignores any other object.
func (i Inventory) PresumeRun(obj manifest.Object) {
	if obj.Ref.GroupKind() == object.Job {
		i.setApplied(obj.Ref, restored+"-"+obj.Hash())
	}
}

// IsRun reports whether a hook has finished only once its object has run to its end.
func IsRun(ref object.Ref) bool {
	return ref.GroupKind() == object.Job || ref.GroupKind() == object.Pod
}
