// Package release describes a release to the engine, whatever kind of custom resource asks for it.
package release

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/images"
	"github.com/refit-operator/refit/internal/kube/object"
)

const defaultTimeout = 10 * time.Minute

// Release is what the engine needs to know of a custom resource.
type Release struct {
	Owner       object.Owner
	UID         types.UID
	Generation  int64
	Annotations map[string]string
	Deleting    bool
	Spec        v1alpha1.ChartReleaseSpec
	Status      v1alpha1.ChartReleaseStatus
	// DeletedAt is set with Deleting.
	DeletedAt time.Time
	// KindDeleted is true if the resource is deleted because its CRD is.
	KindDeleted bool
	// Requeued is true if nothing has enqueued the release since its last reconcile but the requeue that this asked for.
	Requeued bool
	// Undecodable says why the resource has no usable Spec, if it has none.
	Undecodable error
	// Wording words remedies for the users of this kind of resource.
	Wording fault.Wording
	// Catalog serves the chart unless the spec names a repository.
	Catalog *source.Catalog
	// Trusted gives a release without a ServiceAccount the operator's own permissions.
	Trusted bool
	// Images are what the operator makes of the images that the chart renders.
	Images images.Rewrites
	// Packaged is set if the operator chooses the chart.
	Packaged *Packaged
}

// Packaged describes a release whose chart the operator chooses, and its user does not.
// A change of that chart or of Overrides is no edit, so it goes in waves.
type Packaged struct {
	// Values stand in for Spec.Values. Their integers reach templates as integers.
	Values map[string]any
	// Overrides win over Values.
	Overrides map[string]any
	// Choice is what the user wrote about versions, whether or not the operator heeds it.
	// So it is no edit when an operator goes from several versions to one.
	Choice string
	// Invalid says why the user's choices cannot be used. What is deployed stays in repair.
	Invalid error
	// Period is the longest time between two reconciles, or zero.
	Period time.Duration
	// Rerender renders the chart once in each Period, as its lookups may find something else.
	Rerender bool
}

// Of returns the release of a ChartRelease.
func Of(resource *v1alpha1.ChartRelease, catalog *source.Catalog) *Release {
	release := newRelease(v1alpha1.GroupVersion.Group, v1alpha1.ChartReleaseKind, resource)
	release.Spec, release.Status, release.Catalog = resource.Spec, resource.Status, catalog
	return release
}

// Decode returns the release of a resource of any kind. readSpec fills in the spec and all else
// that depends on the kind. A status that cannot be decoded counts as lost, as after a restore.
func Decode(resource *unstructured.Unstructured, readSpec func(*unstructured.Unstructured, *Release) error) *Release {
	release := newRelease(resource.GroupVersionKind().Group, resource.GetKind(), resource)
	if json.Unmarshal(object.StatusJSON(resource), &release.Status) != nil {
		release.Status = v1alpha1.ChartReleaseStatus{}
	}
	release.Undecodable = readSpec(resource, release)
	return release
}

// ReadChartReleaseSpec is Decode's readSpec for a ChartRelease. It goes through JSON, whose errors name the field.
func ReadChartReleaseSpec(resource *unstructured.Unstructured, r *Release) error {
	encoded, err := json.Marshal(resource.Object["spec"])
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, &r.Spec)
}

// CheckTimeout gives a clearer error than a decoder would for a timeout that is only a number.
func CheckTimeout(timeout any) error {
	if _, err := strconv.ParseFloat(fmt.Sprint(timeout), 64); err == nil {
		return fmt.Errorf("the timeout %v lacks a unit: write %[1]vs for seconds, or a duration such as 10m", timeout)
	}
	return nil
}

func newRelease(group, kind string, resource metav1.Object) *Release {
	return &Release{
		Owner: object.Owner{Group: group, Kind: kind, Namespace: resource.GetNamespace(), Name: resource.GetName()},
		UID:   resource.GetUID(), Generation: resource.GetGeneration(), Annotations: resource.GetAnnotations(),
		Deleting: resource.GetDeletionTimestamp() != nil, DeletedAt: ptr.Deref(resource.GetDeletionTimestamp(), metav1.Time{}).Time, Wording: wordForChartRelease,
	}
}

// Name returns what the templates see as .Release.Name.
func (r *Release) Name() string { return cmp.Or(r.Spec.ReleaseName, r.Owner.Name) }

// Namespace returns the namespace that the release's objects go to.
func (r *Release) Namespace() string {
	if r.Spec.Target != nil && r.Spec.Target.Namespace != "" {
		return r.Spec.Target.Namespace
	}
	return r.Owner.Namespace
}

// Timeout returns how long a revision may take.
func (r *Release) Timeout() time.Duration {
	timeout := r.Spec.Timeout
	if r.isInstalling() {
		timeout = cmp.Or(r.Spec.Install.Timeout, timeout)
	}
	if timeout != nil && timeout.Duration > 0 {
		return timeout.Duration
	}
	return defaultTimeout
}

// Retries returns how often failed inputs are tried again.
func (r *Release) Retries() int32 {
	if r.isInstalling() {
		return ptr.Deref(r.Spec.Install.Retries, r.Spec.Retries)
	}
	return r.Spec.Retries
}

func (r *Release) isInstalling() bool {
	history := r.Status.History
	return len(history) == 0 || (history[0].Operation == v1alpha1.OperationInstall && history[0].Phase != v1alpha1.PhaseDeployed)
}

// User returns whom the release acts as in the operator's cluster, or "" for the operator itself.
func (r *Release) User() string {
	switch {
	case r.Spec.ServiceAccountName != "":
		return "system:serviceaccount:" + r.Owner.Namespace + ":" + r.Spec.ServiceAccountName
	case r.Trusted:
		return ""
	default:
		return "refit:" + r.Owner.Namespace
	}
}

// Dependencies returns the ChartReleases that the release depends on.
func (r *Release) Dependencies() (owners []object.Owner) {
	for _, dependency := range r.Spec.DependsOn {
		owners = append(owners, object.Owner{
			Group: v1alpha1.GroupVersion.Group, Kind: v1alpha1.ChartReleaseKind, Namespace: cmp.Or(dependency.Namespace, r.Owner.Namespace), Name: dependency.Name,
		})
	}
	return owners
}

// CreatesNamespace reports whether the target namespace is made if it is missing.
func (r *Release) CreatesNamespace() bool {
	return r.Spec.Target != nil && r.Spec.Target.CreateNamespace
}

// StorageNamespace returns where the spec says that Helm's record is, or "".
func (r *Release) StorageNamespace() string {
	return ptr.Deref(r.Spec.Target, v1alpha1.Target{}).StorageNamespace
}

// IsRemote reports whether the release's objects go to another cluster.
func (r *Release) IsRemote() bool {
	return r.Spec.Target != nil && r.Spec.Target.KubeconfigSecretRef != nil
}

// Adopts reports whether the release takes over a Helm release of its name.
func (r *Release) Adopts() bool {
	return r.Spec.Adopt == v1alpha1.AdoptHelmRelease || r.Spec.Adopt == v1alpha1.AdoptUnowned
}
