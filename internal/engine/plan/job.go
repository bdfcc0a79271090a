package plan

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/object"
)

// failedRun begins the record of a Job that was seen to fail. The hash of its intent follows.
const failedRun = "failed-"

// keepsRun decides for a Job that is gone, or going, after it ran as the chart
// has it now. It is not run again, and if it failed it goes on counting as failed.
func (p *Planner) keepsRun(step *Step) bool {
	recorded := p.Inventory[step.Ref.Key()]
	_, expires := fields.Pointer{"spec", "ttlSecondsAfterFinished"}.Get(step.Intent.Object)
	if step.Ref.GroupKind() != object.Job || !strings.HasSuffix(recorded.Applied, "-"+step.Hash()) || (!expires && !p.Settled) {
		return false
	}
	last := lastHealth(step.Live)
	if !last.Finished {
		return false
	}
	step.Action, step.Summary = Keep, nil
	if !p.Settled && (strings.HasPrefix(recorded.Applied, failedRun) || last.Failed) {
		step.Summary = &kube.Summary{ObjectMeta: metav1.ObjectMeta{UID: types.UID(recorded.UID)}, State: kube.State{
			Owner: p.Owner, Intent: step.Hash(), Health: health.Health{
				Awaited: "it failed and was removed; to run it again, annotate the release with " + v1alpha1.AnnotationRetry, Failed: true, Finished: true,
			},
		}}
	}
	return true
}

// lastHealth sees past the deletion of a Job. One that has gone is taken to have finished.
func lastHealth(job *unstructured.Unstructured) health.Health {
	if job == nil {
		return health.Health{Finished: true}
	}
	job = job.DeepCopy()
	job.SetDeletionTimestamp(nil)
	return health.Of(job)
}

// ForgetFailedRuns lets the Jobs among children that failed and were removed run again.
func ForgetFailedRuns(children []v1alpha1.Child) {
	for i := range children {
		if strings.HasPrefix(children[i].Applied, failedRun) {
			children[i].Applied = ""
		}
	}
}
