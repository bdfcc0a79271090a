package convert

import (
	"encoding/json"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// These types have the fields of Flux's APIs, from v2beta1 to v2, that Refit knows the meaning of. Any other is reported.
// A duration is text, and a count may be, so that it can be a placeholder.

type releaseSpec struct {
	Chart *struct {
		Metadata json.RawMessage `json:"metadata"`
		Spec     chartSpec       `json:"spec"`
	} `json:"chart"`
	ChartRef   reference `json:"chartRef"`
	KubeConfig *struct {
		SecretRef *struct {
			Name string `json:"name"`
			Key  string `json:"key"`
		} `json:"secretRef"`
		ConfigMapRef json.RawMessage `json:"configMapRef"`
	} `json:"kubeConfig"`
	Suspend            any                   `json:"suspend"`
	Interval           string                `json:"interval"`
	Timeout            string                `json:"timeout"`
	ReleaseName        string                `json:"releaseName"`
	TargetNamespace    string                `json:"targetNamespace"`
	StorageNamespace   string                `json:"storageNamespace"`
	ServiceAccountName string                `json:"serviceAccountName"`
	MaxHistory         *int                  `json:"maxHistory"`
	PersistentClient   *bool                 `json:"persistentClient"`
	DependsOn          []v1alpha1.Dependency `json:"dependsOn"`
	DriftDetection     struct {
		Mode   string `json:"mode"`
		Ignore []struct {
			Paths  []string             `json:"paths"`
			Target v1alpha1.PatchTarget `json:"target"`
		} `json:"ignore"`
	} `json:"driftDetection"`
	Install   action `json:"install"`
	Upgrade   action `json:"upgrade"`
	Rollback  action `json:"rollback"`
	Uninstall action `json:"uninstall"`
	Test      struct {
		v1alpha1.Test `json:",inline"`
		Timeout       string `json:"timeout"`
	} `json:"test"`
	Values     *apiextensionsv1.JSON `json:"values"`
	ValuesFrom []struct {
		Kind       string `json:"kind"`
		Name       string `json:"name"`
		ValuesKey  string `json:"valuesKey"`
		TargetPath string `json:"targetPath"`
		Optional   bool   `json:"optional"`
		Literal    bool   `json:"literal"`
	} `json:"valuesFrom"`
	CommonMetadata *struct {
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
	} `json:"commonMetadata"`
	PostRenderers []struct {
		Kustomize kustomization `json:"kustomize"`
	} `json:"postRenderers"`
	PostRenderStrategy string `json:"postRenderStrategy"`
	WaitStrategy       struct {
		Name string `json:"name"`
	} `json:"waitStrategy"`
	HealthCheckExprs []v1alpha1.HealthCheck `json:"healthCheckExprs"`
}

// action has the fields of install, upgrade, rollback and uninstall.
type action struct {
	Timeout  string `json:"timeout"`
	Strategy struct {
		Name          string `json:"name"`
		RetryInterval string `json:"retryInterval"`
	} `json:"strategy"`
	Remediation struct {
		Retries              intstr.IntOrString `json:"retries"`
		IgnoreTestFailures   *bool              `json:"ignoreTestFailures"`
		RemediateLastFailure *bool              `json:"remediateLastFailure"`
		Strategy             string             `json:"strategy"`
	} `json:"remediation"`
	CRDs                     string `json:"crds"`
	SkipCRDs                 bool   `json:"skipCRDs"`
	CreateNamespace          bool   `json:"createNamespace"`
	DisableWait              bool   `json:"disableWait"`
	DisableWaitForJobs       bool   `json:"disableWaitForJobs"`
	DisableHooks             bool   `json:"disableHooks"`
	DisableSchemaValidation  bool   `json:"disableSchemaValidation"`
	DisableOpenAPIValidation bool   `json:"disableOpenAPIValidation"`
	DisableTakeOwnership     bool   `json:"disableTakeOwnership"`
	ServerSideApply          any    `json:"serverSideApply"`
	Replace                  bool   `json:"replace"`
	Force                    bool   `json:"force"`
	Recreate                 bool   `json:"recreate"`
	CleanupOnFail            bool   `json:"cleanupOnFail"`
	PreserveValues           bool   `json:"preserveValues"`
	KeepHistory              bool   `json:"keepHistory"`
	ChartNameChangeStrategy  string `json:"chartNameChangeStrategy"`
	DeletionPropagation      string `json:"deletionPropagation"`
}

type kustomization struct {
	Patches               []v1alpha1.Patch  `json:"patches"`
	Images                []v1alpha1.Image  `json:"images"`
	PatchesStrategicMerge []json.RawMessage `json:"patchesStrategicMerge"`
	PatchesJSON6902       []struct {
		Patch  json.RawMessage      `json:"patch"`
		Target v1alpha1.PatchTarget `json:"target"`
	} `json:"patchesJson6902"`
}

type reference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
}

// chartSpec is that of a HelmChart, or of a HelmRelease's template for one.
type chartSpec struct {
	Chart                    string                 `json:"chart"`
	Version                  string                 `json:"version"`
	SourceRef                reference              `json:"sourceRef"`
	Interval                 string                 `json:"interval"`
	ReconcileStrategy        string                 `json:"reconcileStrategy"`
	ValuesFile               string                 `json:"valuesFile"`
	ValuesFiles              []string               `json:"valuesFiles"`
	IgnoreMissingValuesFiles bool                   `json:"ignoreMissingValuesFiles"`
	Verify                   *v1alpha1.Verification `json:"verify"`
}

// sourceSpec is that of a HelmRepository or an OCIRepository.
type sourceSpec struct {
	URL             string                    `json:"url"`
	Type            string                    `json:"type"`
	Provider        string                    `json:"provider"`
	Interval        string                    `json:"interval"`
	Timeout         string                    `json:"timeout"`
	SecretRef       *v1alpha1.SecretReference `json:"secretRef"`
	CertSecretRef   *v1alpha1.SecretReference `json:"certSecretRef"`
	PassCredentials bool                      `json:"passCredentials"`
	Insecure        bool                      `json:"insecure"`
	Suspend         bool                      `json:"suspend"`
	Verify          *v1alpha1.Verification    `json:"verify"`
	Ref             struct {
		Digest string `json:"digest"`
		Semver string `json:"semver"`
		Tag    string `json:"tag"`
	} `json:"ref"`
	LayerSelector struct {
		MediaType string `json:"mediaType"`
		Operation string `json:"operation"`
	} `json:"layerSelector"`
}
