package harness

import (
	"fmt"
	"io/fs"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/cli/plan"
	"github.com/refit-operator/refit/internal/cli/releasefile"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/manifests"
)

// Plan returns what `refit plan -f` reports for a release with a spec, which is written as for Release.
func (c *Case) Plan(name, spec string, charts ...fs.FS) plan.Release {
	c.T.Helper()
	file := fmt.Sprintf("apiVersion: refit.dev/v1alpha1\nkind: ChartRelease\nmetadata: {name: %s}\nspec: {%s}", name, strings.ReplaceAll(spec, "$NS", c.Namespace))
	set, err := releasefile.Reader{Stdin: strings.NewReader(file), Namespace: c.Namespace}.Read("-")
	c.Must(err)
	catalog, err := source.NewCatalog(append([]fs.FS{manifests.Charts}, charts...)...)
	c.Must(err)
	previewer, err := plan.New(c.T.Context(), c.Config, plan.Options{Name: "refit", Version: FirstVersion, Catalog: catalog, AllowDowngrade: true})
	c.Must(err)
	return previewer.Edits(c.T.Context(), set.Releases...).Releases[0]
}

// AsPlanned plans a spec. Call the function that it returns once the operator has
// deployed that spec: it requires the plan to have listed just what became of the release's objects.
func (c *Case) AsPlanned(name, spec string, charts ...fs.FS) (verify func()) {
	c.T.Helper()
	report := c.Plan(name, spec, charts...)
	if report.Refusal != nil {
		c.T.Fatalf("the plan is rejected: %+v", *report.Refusal)
	}
	refs, planned := c.childRefs(name), map[object.Key]plan.Action{}
	for _, change := range report.Changes {
		refs[change.Key()], planned[change.Key()] = change.Ref, change.Action
	}
	before := c.readAll(refs)
	return func() {
		c.T.Helper()
		maps.Copy(refs, c.childRefs(name))
		after := c.readAll(refs)
		for key, ref := range refs {
			if done := actionBetween(before[key], after[key]); done != planned[key] {
				c.T.Errorf("%s: the plan said %q, and the operator did %q", ref, planned[key], done)
			}
		}
	}
}

func (c *Case) childRefs(name string) map[object.Key]object.Ref {
	c.T.Helper()
	release, refs := &v1alpha1.ChartRelease{}, map[object.Key]object.Ref{}
	c.Must(client.IgnoreNotFound(c.Read(name, release)))
	for _, child := range release.Status.Inventory {
		if ref := object.Ref(child.ObjectReference); child.Role == "" && !handover.IsOverlap(ref) {
			refs[ref.Key()] = ref
		}
	}
	return refs
}

func (c *Case) readAll(refs map[object.Key]object.Ref) map[object.Key]*unstructured.Unstructured {
	c.T.Helper()
	found := map[object.Key]*unstructured.Unstructured{}
	for key, ref := range refs {
		live := &unstructured.Unstructured{}
		live.SetGroupVersionKind(ref.GVK())
		err := c.Client.Get(c.T.Context(), client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, live)
		if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) { // The chart may bring the kind's CRD.
			continue
		}
		c.Must(err)
		found[key] = live
	}
	return found
}

func actionBetween(before, after *unstructured.Unstructured) plan.Action {
	switch {
	case before == nil && after == nil:
		return ""
	case before == nil:
		return plan.Create
	case after == nil:
		return plan.Prune
	case before.GetUID() != after.GetUID():
		return plan.Recreate
	case !object.OwnerOf(before).IsZero() && object.OwnerOf(after).IsZero():
		return plan.Orphan
	case before.GetAnnotations()[object.AnnotationIntent] != after.GetAnnotations()[object.AnnotationIntent]:
		return plan.Update
	default:
		return ""
	}
}
