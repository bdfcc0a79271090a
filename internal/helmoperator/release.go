// Package helmoperator translates between the engine and the resources of a watches
// file, whose spec is a chart's values and whose status is also helm-operator's.
package helmoperator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/expansion"
	"github.com/refit-operator/refit/internal/watches"
)

// helm-operator's other annotations, upgrade-force and uninstall-wait, ask for what the engine always does.
const (
	annotationPeriod   = "helm.sdk.operatorframework.io/reconcile-period"
	annotationRollback = "helm.sdk.operatorframework.io/rollback-force"
)

const maxWindows = 16

// HelmOperatorFinalizers are its present finalizer and its former one.
var HelmOperatorFinalizers = []string{"helm.sdk.operatorframework.io/uninstall-release", "uninstall-helm-release"}

// Read fills in the release that a resource asks for. It fails only if the options
// cannot be read: they may be meant to stop a repair or an uninstall.
func Read(watch watches.Watch, resource *unstructured.Unstructured, r *release.Release) error {
	r.Status.Conditions = slices.DeleteFunc(r.Status.Conditions, func(c metav1.Condition) bool { return isHelmOperators(c.Type) })
	r.Catalog, r.Trusted, r.Wording = watch.Charts.Catalog, true, word
	r.Images.Pins = watch.PinnedImages
	r.Spec = v1alpha1.ChartReleaseSpec{Chart: v1alpha1.ChartReference{Name: watch.Charts.Name}, Adopt: v1alpha1.AdoptHelmRelease}

	values, badValues := valuesOf(resource)
	period, badPeriod := periodOf(watch, r.Annotations)
	r.Packaged = &release.Packaged{
		Values: values, Overrides: watch.Overrides.Values, Period: period, Rerender: watch.Rerender,
		Choice:  r.Annotations[watches.AnnotationManagement] + r.Annotations[watches.AnnotationVersion] + r.Annotations[watches.AnnotationVersionRange],
		Invalid: cmp.Or(checkName(resource.GetName()), badValues, badPeriod, readVersion(watch, r.Annotations, &r.Spec)),
	}
	if err := readOptions(r.Annotations, &r.Spec); err != nil {
		return fmt.Errorf("the annotation %s: %w", watches.AnnotationOptions, err)
	}
	return nil
}

// ReadWithoutWatch is Read for a command that has no watches file. It sets Packaged only if the status is one that Refit wrote.
func ReadWithoutWatch(_ *unstructured.Unstructured, r *release.Release) error {
	has := func(conditionType string) bool {
		return meta.FindStatusCondition(r.Status.Conditions, conditionType) != nil
	}
	hasRevision := len(r.Status.History) > 0 && r.Status.History[0].Inputs.Operator != ""
	if hasRevision || (has(initialized) && has(v1alpha1.ConditionReady) && r.Status.ObservedGeneration > 0 && (has(releaseFailed) || has(irreconcilable))) {
		r.Packaged, r.Wording = &release.Packaged{}, word
	}
	if hasRevision {
		r.Spec.Chart.Name = r.Status.History[0].ChartName
	}
	return readOptions(r.Annotations, &r.Spec)
}

func checkName(name string) error {
	if len(name) > helmstorage.MaxReleaseName {
		return fmt.Errorf("the name is also that of the Helm release, which has %d characters at most: use a shorter one", helmstorage.MaxReleaseName)
	}
	return nil
}

func valuesOf(resource *unstructured.Unstructured) (map[string]any, error) {
	switch spec := resource.Object["spec"].(type) {
	case nil:
		return map[string]any{}, nil
	case map[string]any:
		return spec, nil
	default:
		return nil, errors.New("the spec is not a map of the chart's values: write it as you would a values file")
	}
}

// periodOf is zero unless the watch needs a periodic reconcile: all other changes are noticed as they happen.
func periodOf(watch watches.Watch, annotations map[string]string) (period time.Duration, err error) {
	period = watch.Period
	if text, given := annotations[annotationPeriod]; given {
		if period, err = time.ParseDuration(text); err != nil {
			period, err = watch.Period, fmt.Errorf("the annotation %s is %q: write a duration such as 90s", annotationPeriod, text)
		}
	}
	if !watch.Periodic && !watch.Rerender {
		period = 0
	}
	return period, err
}

func readVersion(watch watches.Watch, annotations map[string]string, spec *v1alpha1.ChartReleaseSpec) error {
	if spec.Version = watch.Charts.Only; spec.Version != "" {
		return nil
	}
	spec.Management = v1alpha1.Management(annotations[watches.AnnotationManagement])
	spec.Version, spec.VersionRange = annotations[watches.AnnotationVersion], annotations[watches.AnnotationVersionRange]
	automatic := spec.Management == v1alpha1.ManagementAutomatic
	switch {
	case automatic && spec.Version != "":
		return fmt.Errorf("the annotation %s cannot be set when management is Automatic: remove it, or limit upgrades with %s",
			watches.AnnotationVersion, watches.AnnotationVersionRange)
	case !automatic && spec.VersionRange != "":
		return fmt.Errorf("the annotation %s needs %s: Automatic", watches.AnnotationVersionRange, watches.AnnotationManagement)
	default:
		return oneOf("the annotation "+watches.AnnotationManagement, spec.Management, v1alpha1.ManagementManual, v1alpha1.ManagementAutomatic)
	}
}

// options are the fields of a ChartRelease that give no control over objects outside the release.
type options struct {
	Suspend        bool                    `json:"suspend"`
	Timeout        *metav1.Duration        `json:"timeout"`
	OnFailure      v1alpha1.FailurePolicy  `json:"onFailure"`
	Retries        int32                   `json:"retries"`
	Approval       v1alpha1.ApprovalPolicy `json:"approval"`
	Windows        []v1alpha1.Window       `json:"windows"`
	Test           v1alpha1.Test           `json:"test"`
	Readiness      v1alpha1.Readiness      `json:"readiness"`
	Recreate       v1alpha1.Recreate       `json:"recreate"`
	Drift          v1alpha1.Drift          `json:"drift"`
	DeletionPolicy v1alpha1.DeletionPolicy `json:"deletionPolicy"`
}

func readOptions(annotations map[string]string, spec *v1alpha1.ChartReleaseSpec) error {
	var o options
	// Whoever says how to roll back expects a rollback.
	if _, given := annotations[annotationRollback]; given {
		o.OnFailure = v1alpha1.FailureRollback
	}
	if text := annotations[watches.AnnotationOptions]; text != "" {
		if err := expansion.NewBudget().Charge([]byte(text)); err != nil {
			return err
		}
		if err := yaml.UnmarshalStrict([]byte(text), &o); err != nil {
			var loose map[string]any
			_ = yaml.Unmarshal([]byte(text), &loose) // Its error is the same.
			return cmp.Or(release.CheckTimeout(loose["timeout"]), err)
		}
	}
	spec.Suspend, spec.Timeout, spec.OnFailure = o.Suspend, o.Timeout, o.OnFailure
	spec.Readiness, spec.Recreate, spec.Drift, spec.DeletionPolicy = o.Readiness, o.Recreate, o.Drift, o.DeletionPolicy
	spec.Retries, spec.Approval, spec.Windows, spec.Test = o.Retries, o.Approval, o.Windows, o.Test
	return o.check()
}

// check does what a ChartRelease's schema does.
func (o options) check() error {
	for _, rule := range o.Drift.Ignore {
		if len(rule.Paths) == 0 || slices.ContainsFunc(rule.Paths, func(path string) bool { return len(path) < 2 || !strings.HasPrefix(path, "/") }) {
			return errors.New("each item of drift.ignore needs paths such as /spec/replicas")
		}
	}
	if slices.ContainsFunc(o.Recreate.Allow, func(consent v1alpha1.Consent) bool { return consent.Kind == "" || consent.Name == "" }) {
		return errors.New("each item of recreate.allow needs a kind and a name")
	}
	if slices.ContainsFunc(o.Readiness.Ignore, func(selector v1alpha1.ObjectSelector) bool { return selector.Kind == "" }) {
		return errors.New("each item of readiness.ignore needs a kind")
	}
	if slices.ContainsFunc(o.Readiness.HealthCheckExprs, func(check v1alpha1.HealthCheck) bool {
		return check.APIVersion == "" || check.Kind == "" || check.Current == ""
	}) {
		return errors.New("each item of readiness.healthCheckExprs needs apiVersion, kind and current")
	}
	if len(o.Windows) > maxWindows {
		return fmt.Errorf("there may be %d windows at most", maxWindows)
	}
	return cmp.Or(
		oneOf("approval", o.Approval, v1alpha1.ApprovalNever, v1alpha1.ApprovalRisky, v1alpha1.ApprovalAlways),
		oneOf("onFailure", o.OnFailure, v1alpha1.FailureStall, v1alpha1.FailureRollback),
		oneOf("recreate.policy", o.Recreate.Policy, v1alpha1.RecreateSafe, v1alpha1.RecreateNever),
		oneOf("drift.policy", o.Drift.Policy, v1alpha1.DriftRepair, v1alpha1.DriftReport),
		oneOf("deletionPolicy", o.DeletionPolicy, v1alpha1.DeletionDelete, v1alpha1.DeletionOrphan),
	)
}

func oneOf[T ~string](what string, value T, allowed ...T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	words := make([]string, len(allowed))
	for i, word := range allowed {
		words[i] = string(word)
	}
	return fmt.Errorf("%s is %q: write %s", what, value, strings.Join(words, " or "))
}
