package convert

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/cli/releasefile"
	"github.com/refit-operator/refit/internal/kube/object"
)

// placeholder is what Flux's Kustomization substitutes before it applies.
var placeholder = regexp.MustCompile(`\$\{[^}]*\}`)

// conversion is that of one HelmRelease.
type conversion struct {
	estate *Estate
	from   found
	flux   releaseSpec
	spec   v1alpha1.ChartReleaseSpec
	// verbatim has, by their path under spec, the values that may be placeholders where the spec has no text.
	verbatim map[string]any

	notes, unneeded []string
}

func (e *Estate) convert(from found) Release {
	c := &conversion{estate: e, from: from, verbatim: map[string]any{}, notes: []string{}}
	release := Release{Namespace: from.GetNamespace(), Name: from.GetName(), File: from.file, Result: Exact}
	converted, err := c.run()
	if err != nil {
		release.Result, release.Notes = Unsupported, []string{err.Error()}
		return release
	}
	release.Object, release.Notes, release.dependsOn = converted, c.notes, c.spec.DependsOn
	release.isSuspended = c.flux.Suspend == true
	release.Unneeded = sets.List(sets.New(c.unneeded...))
	if len(c.notes) > 0 {
		release.Result = Differs
	}
	return release
}

func (c *conversion) run() (*unstructured.Unstructured, error) {
	if c.from.GetName() == "" {
		return nil, errors.New("it has no metadata.name")
	}
	if c.from.Object["sops"] != nil {
		return nil, errors.New("it is encrypted with SOPS: decrypt it, convert it, and encrypt the result")
	}
	if err := c.decode(c.from, &c.flux); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.convertChart(), c.convertTarget(), c.convertPostRenderers()); err != nil {
		return nil, err
	}
	c.spec.Adopt, c.spec.DependsOn = v1alpha1.AdoptHelmRelease, c.flux.DependsOn
	if c.flux.Suspend != nil && c.flux.Suspend != false {
		c.verbatim["suspend"] = c.flux.Suspend
	}
	c.convertValues()
	c.convertDrift()
	c.convertActions()
	return c.object()
}

// decode reads an object's spec, and notes each field that it does not know.
func (c *conversion) decode(obj found, spec any) error {
	encoded, err := json.Marshal(obj.Object["spec"])
	if err != nil {
		return err
	}
	unknown, err := strictjson.UnmarshalStrict(encoded, spec, strictjson.DisallowUnknownFields)
	if err != nil {
		return fmt.Errorf("the spec of %s cannot be read: %w. Correct it, or put a value in place of the placeholder", obj.describe(), err)
	}
	for _, field := range unknown {
		if located, ok := errors.AsType[strictjson.FieldError](field); ok {
			c.note("spec.%s of the %s has no counterpart, and is left out", located.FieldPath(), obj.GetKind())
		}
	}
	return nil
}

// note says what behaves otherwise than in Flux.
func (c *conversion) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func (c *conversion) noteIf(applies bool, format string, args ...any) {
	if applies {
		c.note(format, args...)
	}
}

// needless notes a field whose purpose Refit serves without it.
func (c *conversion) needless(isSet bool, field string) {
	if isSet {
		c.unneeded = append(c.unneeded, field)
	}
}

func (c *conversion) convertTarget() error {
	flux, own := &c.flux, c.from.GetNamespace()
	target := v1alpha1.Target{}
	if flux.TargetNamespace != own {
		target.Namespace = flux.TargetNamespace
	}
	if storage := cmp.Or(flux.StorageNamespace, own); storage != cmp.Or(flux.TargetNamespace, own) {
		target.StorageNamespace = storage
	}
	switch remote := flux.KubeConfig; {
	case remote == nil:
	case remote.SecretRef == nil:
		return errors.New("spec.kubeConfig logs in with a cloud identity, which Refit does not: give it a Secret with a kubeconfig that something refreshes")
	case flux.ServiceAccountName != "":
		return errors.New("a remote release acts as its kubeconfig's user, and not as spec.serviceAccountName: put a token of that ServiceAccount into the kubeconfig, and remove the field")
	default:
		target.KubeconfigSecretRef = &v1alpha1.SecretReference{Name: remote.SecretRef.Name}
		c.noteIf(!slices.Contains([]string{"", "value", "kubeconfig"}, remote.SecretRef.Key),
			"spec.kubeConfig.secretRef.key: Refit reads the key kubeconfig or value, so add one of those to the Secret %s", remote.SecretRef.Name)
	}
	target.CreateNamespace = flux.Install.CreateNamespace && (target.Namespace != "" || target.KubeconfigSecretRef != nil)
	c.needless(flux.Install.CreateNamespace && !target.CreateNamespace, "install.createNamespace")
	if target != (v1alpha1.Target{}) {
		c.spec.Target = &target
	}
	c.spec.ServiceAccountName = flux.ServiceAccountName
	if name := c.releaseName(); name != c.from.GetName() {
		c.spec.ReleaseName = name
	}
	return nil
}

// releaseName is the one that Flux gives Helm.
func (c *conversion) releaseName() string {
	name := c.from.GetName()
	if c.flux.TargetNamespace != "" {
		name = c.flux.TargetNamespace + "-" + name
	}
	name = cmp.Or(c.flux.ReleaseName, name)
	if placeholder.MatchString(name) {
		c.noteIf(len(name) > helmstorage.MaxReleaseName, "Flux shortens a release name of more than %d characters by a hash: set spec.releaseName to what `helm list` shows", helmstorage.MaxReleaseName)
		return name
	}
	if len(name) > helmstorage.MaxReleaseName {
		sum := sha256.Sum256([]byte(name))
		return fmt.Sprintf("%s-%x", name[:40], sum[:6])
	}
	return name
}

func (c *conversion) convertValues() {
	c.spec.Values = c.flux.Values
	if values, _ := c.from.value("/spec/values").(map[string]any); releasefile.HasNull(values) {
		c.estate.warn("the values of %s have nulls, which kubectl apply drops: use kubectl create, or let Flux apply it", c.from.describe())
	}
	for _, given := range c.flux.ValuesFrom {
		c.spec.ValuesFrom = append(c.spec.ValuesFrom, v1alpha1.ValuesReference{
			Kind: given.Kind, Name: given.Name, Key: given.ValuesKey, Optional: given.Optional,
			TargetPath: given.TargetPath, Typed: given.TargetPath != "" && !given.Literal,
		})
	}
}

func (c *conversion) convertPostRenderers() error {
	for _, renderer := range c.flux.PostRenderers {
		kustomize, before := renderer.Kustomize, len(c.spec.Patches)
		for _, merge := range kustomize.PatchesStrategicMerge {
			c.spec.Patches = append(c.spec.Patches, v1alpha1.Patch{Patch: string(merge)})
		}
		c.spec.Patches = append(c.spec.Patches, kustomize.Patches...)
		for _, patch := range kustomize.PatchesJSON6902 {
			c.spec.Patches = append(c.spec.Patches, v1alpha1.Patch{Patch: string(patch.Patch), Target: &patch.Target})
		}
		c.noteIf(len(c.spec.Images) > 0 && len(c.spec.Patches) > before, "spec.postRenderers: all patches are now applied before all images")
		c.spec.Images = append(c.spec.Images, kustomize.Images...)
	}
	c.noteIf(c.flux.PostRenderStrategy == "nohooks" && len(c.flux.PostRenderers) > 0, "spec.postRenderStrategy: patches and images apply to hooks too, so narrow their targets")
	common := c.flux.CommonMetadata
	if common == nil {
		return nil
	}
	// With a target, the patch's own kind and name do not count.
	patch, err := yaml.Marshal(metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Any"}, ObjectMeta: metav1.ObjectMeta{Name: "any", Labels: common.Labels, Annotations: common.Annotations},
	})
	c.spec.Patches = append(c.spec.Patches, v1alpha1.Patch{Patch: string(patch), Target: &v1alpha1.PatchTarget{Kind: ".*"}})
	return err
}

func (c *conversion) convertDrift() {
	detection := c.flux.DriftDetection
	if detection.Mode != "enabled" {
		c.spec.Drift.Policy = v1alpha1.DriftReport
	}
	c.noteIf(placeholder.MatchString(detection.Mode), "spec.driftDetection.mode is a placeholder: set drift.policy to Repair where that is enabled")
	if detection.Mode == "" || detection.Mode == "disabled" {
		c.needless(len(detection.Ignore) > 0, "driftDetection.ignore")
		return
	}
	for i, rule := range detection.Ignore {
		target := rule.Target
		isPlain := regexp.QuoteMeta(target.Kind+target.Name) == target.Kind+target.Name && target.Namespace+target.LabelSelector+target.AnnotationSelector == ""
		if !isPlain || slices.Contains(rule.Paths, "") || slices.Contains(rule.Paths, "/") {
			c.spec.Drift.Policy = v1alpha1.DriftReport
			c.note("spec.driftDetection.ignore[%d] is left out, and drift is only reported: drift.ignore takes a kind, a name and fields", i)
			continue
		}
		c.spec.Drift.Ignore = append(c.spec.Drift.Ignore, v1alpha1.IgnoreRule{Kind: target.Kind, Name: target.Name, Paths: rule.Paths})
		c.note("spec.driftDetection.ignore[%d]: an upgrade no longer sets these fields either", i)
	}
}

func (c *conversion) object() (*unstructured.Unstructured, error) {
	converted, err := object.From(object.Ref{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.ChartReleaseKind, Namespace: c.from.GetNamespace(), Name: c.from.GetName(),
	}, &v1alpha1.ChartRelease{ObjectMeta: metav1.ObjectMeta{Labels: c.usersOwn(c.from.GetLabels()), Annotations: c.usersOwn(c.from.GetAnnotations())}, Spec: c.spec})
	if err != nil {
		return nil, err
	}
	for field, value := range c.verbatim {
		err = cmp.Or(err, unstructured.SetNestedField(converted.Object, value, strings.Split("spec."+field, ".")...))
	}
	return converted, err
}

// trackingMarks are those by which a tool finds what it has applied, and prunes what it no longer has.
var trackingMarks = []string{"app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "applyset.kubernetes.io/part-of", "argocd.argoproj.io/instance", "argocd.argoproj.io/tracking-id"}

// usersOwn drops the labels and annotations that tools put on a HelmRelease, or that ask something of helm-controller.
func (c *conversion) usersOwn(entries map[string]string) map[string]string {
	maps.DeleteFunc(entries, func(key, _ string) bool {
		return strings.HasPrefix(key, "reconcile.fluxcd.io/") || strings.HasPrefix(key, "meta.helm.sh/") || strings.HasPrefix(key, helmGroup+"/") ||
			slices.Contains([]string{"kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace", corev1.LastAppliedConfigAnnotation}, key) ||
			(c.from.GetUID() != "" && slices.Contains(trackingMarks, key))
	})
	return entries
}
