// Package helmstorage reads, writes and deletes the records that Helm 3 and 4 keep of a release.
package helmstorage

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/expansion"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	secretType    = "helm.sh/release.v1"
	maxRecordSize = 128 << 20
)

// errNoRelease stands for the decoders' errors, which may quote values.
var errNoRelease = errors.New("it is not a release")

// The annotations by which Helm says whose an object is.
const (
	AnnotationName      = "meta.helm.sh/release-name"
	AnnotationNamespace = "meta.helm.sh/release-namespace"
)

// MaxReleaseName is Helm's limit on the length of a release's name.
const MaxReleaseName = 53

// Release is the part of Helm's record that adoption needs.
type Release struct {
	// Namespace is the one that its objects went to. Flux may keep the record in another, StorageNamespace.
	Namespace        string `json:"namespace"`
	StorageNamespace string `json:"-"`

	Revision int `json:"version"`
	Chart    struct {
		Metadata struct {
			Name       string `json:"name"`
			Version    string `json:"version"`
			AppVersion string `json:"appVersion"`
		} `json:"metadata"`
	} `json:"chart"`
	// Values are those that the user gave.
	Values   map[string]any `json:"config"`
	Manifest string         `json:"manifest"`
	Hooks    []Hook         `json:"hooks"`
	Info     struct {
		Status string `json:"status"`
	} `json:"info"`
	// Controller is the resource for which an operator made the release, if one did.
	Controller *metav1.OwnerReference `json:"-"`
	// EjectedFrom is the UID of the ChartRelease that the record was written for, if it was for one.
	EjectedFrom types.UID `json:"-"`
}

// Deployed reports whether Helm finished this revision.
func (r *Release) Deployed() bool { return r.Info.Status == "deployed" }

// fluxBuild is what Flux adds to the version of a chart from an OCIRepository.
var fluxBuild = regexp.MustCompile(`\+[0-9a-f]{12}$`)

// IsFluxs reports whether Flux's helm-controller made the release.
func (r *Release) IsFluxs() bool { return strings.Contains(r.Manifest, "helm.toolkit.fluxcd.io/name:") }

// ChartVersion returns the version that the chart was published as.
func (r *Release) ChartVersion() string {
	if r.IsFluxs() {
		return fluxBuild.ReplaceAllString(r.Chart.Metadata.Version, "")
	}
	return r.Chart.Metadata.Version
}

// HasValues reports whether the release was given just these values, whatever the Go type of their numbers.
func (r *Release) HasValues(values map[string]any) bool {
	var recorded map[string]any
	encoded, err := json.Marshal(values)
	return err == nil && json.Unmarshal(encoded, &recorded) == nil && (len(recorded)+len(r.Values) == 0 || reflect.DeepEqual(recorded, r.Values))
}

// Of returns the Helm release that obj is annotated as belonging to.
func Of(obj metav1.Object) (name, namespace string) {
	return obj.GetAnnotations()[AnnotationName], obj.GetAnnotations()[AnnotationNamespace]
}

// IsHook reports whether obj was rendered as a hook. Helm does not annotate those with their release.
func IsHook(obj metav1.Object) bool { return obj.GetAnnotations()["helm.sh/hook"] != "" }

// Find returns the deployed revision of a release, or else its latest, or nil.
func Find(ctx context.Context, client kube.Client, namespace, name string) (*Release, error) {
	records, err := list(ctx, client, namespace, name)
	if len(records) == 0 {
		return nil, err
	}
	rank := func(record *corev1.Secret) int {
		revision, _ := strconv.Atoi(record.Labels["version"])
		if record.Labels["status"] == "deployed" {
			return revision + 1<<30
		}
		return revision
	}
	best := slices.MaxFunc(records, func(a, b *corev1.Secret) int { return cmp.Compare(rank(a), rank(b)) })
	if best.Labels["status"] == "uninstalled" {
		return nil, nil // Only its history was kept.
	}
	release, err := decode(best.Data["release"])
	if err != nil {
		reason := v1alpha1.ReasonOwnershipConflict
		if errors.Is(err, expansion.ErrLimit) {
			reason = v1alpha1.ReasonLimitExceeded
		}
		return nil, fault.Stalled(reason,
			"Helm's record in Secret %s/%s cannot be read (%w): delete it to adopt the objects without it", namespace, best.Name, err)
	}
	release.Namespace, release.StorageNamespace, release.Controller = cmp.Or(release.Namespace, namespace), namespace, metav1.GetControllerOf(best)
	release.EjectedFrom = types.UID(best.Annotations[annotationEjected])
	return release, nil
}

// Names returns the namespace of the records and the name of every release in the cluster, sorted.
func Names(ctx context.Context, client kube.Client) ([]types.NamespacedName, error) {
	secrets, err := client.List(ctx, object.NewRef(object.Secret, "", ""), labels.SelectorFromSet(labels.Set{"owner": "helm"}))
	if err != nil {
		return nil, fmt.Errorf("listing Helm's Secrets: %w", err)
	}
	names := sets.New[types.NamespacedName]()
	for _, secret := range secrets.Items {
		names.Insert(types.NamespacedName{Namespace: secret.GetNamespace(), Name: secret.GetLabels()["name"]})
	}
	return slices.SortedFunc(maps.Keys(names), func(a, b types.NamespacedName) int { return strings.Compare(a.String(), b.String()) }), nil
}

// Retire deletes Helm's records of a release, so that Helm can no longer change or uninstall it.
func Retire(ctx context.Context, client kube.Client, namespace, name string) error {
	records, failed := list(ctx, client, namespace, name)
	for _, record := range records {
		ref := object.NewRef(object.Secret, namespace, record.Name)
		failed = fault.Worst(failed, fault.Rejected(ref, client.Delete(ctx, ref, record, metav1.DeletePropagationBackground)))
	}
	return failed
}

func list(ctx context.Context, client kube.Client, namespace, name string) ([]*corev1.Secret, error) {
	secrets, err := kube.ListAs[corev1.Secret](ctx, client, object.Secret, namespace, labels.SelectorFromSet(labels.Set{"owner": "helm", "name": name}))
	if err != nil {
		return nil, fault.Rejected(object.NewRef(object.Secret, namespace, "sh.helm.release.v1."+name), err)
	}
	return slices.DeleteFunc(secrets, func(secret *corev1.Secret) bool { return secret.Type != secretType }), nil
}

func decode(data []byte) (*Release, error) {
	packed, err := base64.StdEncoding.AppendDecode(nil, data)
	if err != nil {
		return nil, fmt.Errorf("unpacking it: %w", err)
	}
	content, err := expansion.Gunzip(packed, maxRecordSize)
	if err != nil {
		return nil, err
	}
	// A real record has less than one item for each byte that it is packed to.
	budget := &expansion.Budget{MaxBytes: len(content) + expansion.MaxBytes, MaxItems: expansion.MaxItems + len(packed)}
	if expansion.Items(content) > budget.MaxItems {
		return nil, fmt.Errorf("%w: it has more than %d items", expansion.ErrLimit, budget.MaxItems)
	}
	release := &Release{}
	if json.Unmarshal(content, release) != nil {
		return nil, errNoRelease
	}
	manifests := []string{release.Manifest}
	for _, hook := range release.Hooks {
		manifests = append(manifests, hook.Manifest)
	}
	for _, text := range manifests {
		if err := budget.ChargeDocuments([]byte(text)); errors.Is(err, expansion.ErrLimit) {
			return nil, err
		} else if err != nil {
			return nil, errNoRelease
		}
	}
	return release, nil
}
