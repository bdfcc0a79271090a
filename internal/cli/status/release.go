package status

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli/history"
	"github.com/refit-operator/refit/internal/cli/releases"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/resolve"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// Release is the output of `refit status NAME`.
type Release struct {
	Format  string `json:"format"`
	Summary `json:",inline"`
	// Next says what to do, if anything.
	Next     string             `json:"next,omitempty"`
	Children []Child            `json:"children"`
	History  []history.Revision `json:"history,omitempty"`
	Warnings []string           `json:"warnings,omitempty"`
	Notes    string             `json:"notes,omitempty"`
	// HookLog is the end of the log of the hook that failed, while that failure stands.
	HookLog string `json:"hookLog,omitempty"`
}

// Health is a child's state in a word.
type Health string

// The values of Health.
const (
	Ready       Health = "Ready"
	Progressing Health = "Progressing"
	Failed      Health = "Failed"
	Missing     Health = "Missing"
	// Finished is for a Job or hook that has run, and may be gone.
	Finished Health = "Finished"
	Unknown  Health = "Unknown"
)

// Child is one object of a release.
type Child struct {
	object.Ref `json:",inline"`
	Role       v1alpha1.ChildRole `json:"role,omitempty"`
	Health     Health             `json:"health"`
	Detail     string             `json:"detail,omitempty"`
	// Drift names the chart's fields that others have changed, without their values.
	Drift string `json:"drift,omitempty"`
	// Managers are the others that have set fields, the status aside.
	Managers []string `json:"managers,omitempty"`
	Handover string   `json:"handover,omitempty"`
}

// reader reads one release. What the user may not read is left out, with a warning.
type reader struct {
	release      *releases.Found
	home, target kube.Client
	// unreachable says why there is no target.
	unreachable error
	content     *revision.Revision
	journal     handover.Journal
	redactor    revision.Redactor
}

// OfRelease reads a release's children and its latest revision.
func OfRelease(ctx context.Context, cluster *kube.Cluster, release *releases.Found) *Release {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &reader{release: release, home: cluster.As("")}
	r.target, r.unreachable = r.connect(ctx)
	status := &Release{Format: format, Summary: summarize(release), Warnings: slices.Clone(release.Status.Warnings)}
	status.Next = next(status.Summary, condition(release, v1alpha1.ConditionUpToDate))
	if latest := lifecycle.History(release.Status.History).Latest(); lifecycle.HookFailed(latest) && latest.Hold != nil {
		status.Next = "Remove the cause that the message gives. Then run `refit rollback` again."
	}
	if err := r.readRecords(ctx); err != nil {
		status.Warnings = append(status.Warnings, "notes and details are left out: "+err.Error())
	}
	status.Children, status.History = r.children(ctx), history.Revisions(release.Status.History)
	status.HookLog = hookLog(release.Status.History)
	_, _ = resolve.ReadRequest(ctx, release.Release, r.home.Get, &r.redactor) // It is called for the Secret values that it collects.
	if r.content != nil {
		status.Notes = r.redactor.Clean(r.content.Notes)
	}
	for i := range status.Children {
		child := &status.Children[i]
		child.Name, child.Detail = r.redactor.CleanName(child.Name), r.redactor.Clean(child.Detail)
	}
	return status
}

// hookLog also looks past a rollback, to the revision that it undid.
func hookLog(entries []v1alpha1.Revision) string {
	for _, entry := range entries {
		if lifecycle.HookFailed(&entry) {
			return entry.Failure.Log
		}
		if entry.Operation != v1alpha1.OperationRollback {
			break
		}
	}
	return ""
}

func (r *reader) connect(ctx context.Context) (kube.Client, error) {
	return releases.TargetOf(ctx, r.home.Cluster(), r.release.Release)
}

func (r *reader) readRecords(ctx context.Context) (err error) {
	status := r.release.Status
	store := revision.Store{Client: r.home, View: r.home.View(r.release.Owner), Owner: r.release.Owner, UID: r.release.UID, Cache: revision.NewCache()}
	revision.Reader{Store: store, Redactor: &r.redactor}.HideValuesOf(ctx, status.History)
	if len(status.History) > 0 {
		r.content, err = store.Load(ctx, revision.Location{Secret: status.History[0].Secret, Digest: status.History[0].Digest})
	}
	if err == nil && status.Handover != nil {
		// It is replaced at each step, so it may be gone already. The next read finds the new one.
		_ = store.LoadJournal(ctx, revision.Location{Secret: status.Handover.Secret, Digest: status.Handover.Digest}, &r.journal)
	}
	return err
}

func (r *reader) children(ctx context.Context) []Child {
	inventory := r.release.Status.Inventory
	children := make([]Child, len(inventory))
	var group errgroup.Group
	group.SetLimit(plan.Parallelism)
	for i, recorded := range inventory {
		group.Go(func() error { children[i] = r.child(ctx, recorded); return nil })
	}
	_ = group.Wait() // Each child reports its own error.
	return children
}

func (r *reader) child(ctx context.Context, recorded v1alpha1.Child) Child {
	child := Child{Ref: object.Ref(recorded.ObjectReference), Role: recorded.Role}
	var live *unstructured.Unstructured
	err := r.unreachable
	if err == nil {
		live, err = r.target.Get(ctx, r.target.Cluster().APIs().Current(child.Ref))
	}
	switch {
	case err != nil:
		child.Health, child.Detail = Unknown, err.Error()
		return child
	case live != nil && recorded.Role != v1alpha1.ChildForeign && object.OwnerOf(live) != r.release.Owner:
		child.Health, child.Detail = Unknown, "the object of that name is not the release's"
	case live != nil:
		child.Health, child.Detail = healthOf(live)
		child.Drift, child.Managers = r.drift(ctx, recorded, live), managersOf(live)
	case recorded.UID != "" && (recorded.Role == v1alpha1.ChildHook || child.GroupKind() == object.Job):
		child.Health, child.Detail = Finished, "cleared away"
	default:
		child.Health = Missing
	}
	child.Handover = r.handover(child, live)
	return child
}

func healthOf(live *unstructured.Unstructured) (Health, string) {
	switch state := health.Of(live); {
	case state.Failed:
		return Failed, state.Awaited
	case !state.Ready():
		return Progressing, state.Awaited
	case state.Finished:
		return Finished, ""
	case !immutable.IsWorkload(live.GroupVersionKind().GroupKind()):
		return Ready, ""
	}
	ready, _, _ := unstructured.NestedInt64(live.Object, "status", "readyReplicas")
	onNodes, _, _ := unstructured.NestedInt64(live.Object, "status", "numberReady")
	return Ready, fmt.Sprintf("pods ready: %d", ready+onNodes)
}

func (r *reader) drift(ctx context.Context, recorded v1alpha1.Child, live *unstructured.Unstructured) string {
	summary := kube.Summarize(live)
	if recorded.Role != "" || r.content == nil || plan.Intact(recorded, summary, r.release.Owner) {
		return ""
	}
	obj, found := r.content.Find(object.RefOf(live))
	if !found || obj.Hash() != summary.Intent {
		return "" // It is of another revision, so its differences are not drift.
	}
	intent, err := obj.Intent(r.release.Owner)
	if err != nil {
		return ""
	}
	yielded := ssa.Yield{Ignore: r.release.Spec.Drift.Ignore, Scaling: func() ssa.Scaling { return ssa.NotScaled }}.To(intent, live)
	if drift := ssa.FindDrift(ctx, r.target, intent, live, yielded); drift.Found() && !slices.Contains(drift.Managers, fields.PatchManager) {
		return drift.String()
	}
	return ""
}

func managersOf(live *unstructured.Unstructured) (managers []string) {
	for _, entry := range live.GetManagedFields() {
		if entry.Subresource != "status" && entry.Manager != v1alpha1.FieldManager && entry.Manager != fields.PatchManager {
			managers = append(managers, entry.Manager)
		}
	}
	slices.Sort(managers)
	return slices.Compact(managers)
}

// handover says how far a child has come in the handover under way, or "" if it has no part in one.
func (r *reader) handover(child Child, live *unstructured.Unstructured) string {
	moving := r.release.Status.Handover
	if moving == nil {
		return ""
	}
	i := slices.IndexFunc(moving.Objects, func(listed v1alpha1.HandoverObject) bool {
		return object.Ref(listed.ObjectReference).Key() == child.Key()
	})
	if i < 0 {
		return ""
	}
	if len(moving.Objects[i].Fields) == 0 {
		return "it stays, and its pods are relabelled"
	}
	step := "under way"
	switch old := r.journal.Predecessor(child.Key()); {
	case live == nil:
		step = "step 2 of 3, the old object is gone and the new one is next"
	case old == nil:
	case old.GetUID() == live.GetUID():
		step = "step 1 of 3, the old object is being readied"
	default:
		step = "step 3 of 3, the new object is taking over"
	}
	return fmt.Sprintf("recreating it for %s: %s", join(moving.Objects[i].Fields), step)
}
