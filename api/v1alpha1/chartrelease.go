package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ChartRelease installs a Helm chart and carries it through every upgrade: of
// the chart, of its values, and of the operator.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=chartrel
// +kubebuilder:printcolumn:name="Chart",type=string,JSONPath=`.spec.chart.name`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.observedState.version`
// +kubebuilder:printcolumn:name="Management",type=string,JSONPath=`.spec.management`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="ReconciledVersion",type=string,JSONPath=`.status.reconciledVersion`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="has(self.spec.releaseName) || size(self.metadata.name) <= 53",message="a Helm release name has 53 characters at most: shorten metadata.name or set spec.releaseName"
type ChartRelease struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which chart to run, and how.
	// +required
	Spec ChartReleaseSpec `json:"spec"`

	// Status reports what is deployed and what is under way.
	// +optional
	// +kubebuilder:default={observedGeneration: 0}
	Status ChartReleaseStatus `json:"status,omitzero"`
}

// ChartReleaseList is a list of ChartReleases.
//
// +kubebuilder:object:root=true
type ChartReleaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ChartRelease `json:"items"`
}

// ChartReleaseSpec says which chart to run, and how.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.version) && has(self.management) && self.management == 'Automatic')",message="version cannot be set when management is Automatic: remove it, or limit upgrades with versionRange",fieldPath=".version"
// +kubebuilder:validation:XValidation:rule="!has(self.versionRange) || (has(self.management) && self.management == 'Automatic')",message="versionRange needs management: Automatic",fieldPath=".versionRange"
// +kubebuilder:validation:XValidation:rule="has(self.releaseName) == has(oldSelf.releaseName) && (!has(self.releaseName) || self.releaseName == oldSelf.releaseName)",message="releaseName is immutable: create another ChartRelease"
// +kubebuilder:validation:XValidation:rule="has(self.target) == has(oldSelf.target)",message="target cannot be added or removed: create another ChartRelease"
// +kubebuilder:validation:XValidation:rule="!(has(self.serviceAccountName) && has(self.target) && has(self.target.kubeconfigSecretRef))",message="a remote release acts as its kubeconfig's user: remove serviceAccountName"
type ChartReleaseSpec struct {
	// ReleaseName is the name that templates see as .Release.Name. Omitted, it
	// is metadata.name. Immutable.
	// +optional
	// +kubebuilder:validation:MaxLength=53
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	ReleaseName string `json:"releaseName,omitempty"`

	// Chart names the chart and where it is kept.
	// +required
	Chart ChartReference `json:"chart"`

	// Management says who chooses the chart version. Manual runs the one in
	// version, or holds the one that is installed. Automatic follows the newest
	// in versionRange.
	// +optional
	// +kubebuilder:default=Manual
	Management Management `json:"management,omitempty"`

	// Version is the chart version to run, under Manual management only. Omitted,
	// it is the newest at install, which is then held.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version,omitempty"`

	// VersionRange limits Automatic management, for example "~1.0" or ">=1 <3".
	// Omitted, it is ^installed. A release never moves down by itself.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	VersionRange string `json:"versionRange,omitempty"`

	// Values override the chart's defaults and valuesFrom.
	// +optional
	// +kubebuilder:validation:Type=object
	// +nullable
	Values *apiextensionsv1.JSON `json:"values,omitempty"`

	// ValuesFrom lists values files in Secrets and ConfigMaps of this namespace.
	// Later ones override earlier ones. They are watched.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	ValuesFrom []ValuesReference `json:"valuesFrom,omitempty"`

	// ValuesFiles lists files of the chart, such as values-production.yaml, that
	// are merged in order and stand in for its values.yaml. List that too to keep
	// its defaults.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=512
	ValuesFiles []string `json:"valuesFiles,omitempty"`

	// IgnoreMissingValuesFiles skips those of valuesFiles that the chart lacks.
	// +optional
	IgnoreMissingValuesFiles bool `json:"ignoreMissingValuesFiles,omitempty"`

	// Patches change the rendered objects, hooks and tests, in order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	Patches []Patch `json:"patches,omitempty"`

	// Images change the images of containers, after the patches.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	Images []Image `json:"images,omitempty"`

	// CRDs says what is done with the chart's crds directories. Apply, the
	// default, creates and upgrades their CRDs. Create leaves those alone that
	// exist. Skip leaves them all out.
	// +optional
	CRDs CRDPolicy `json:"crds,omitempty"`

	// DisableHooks leaves out the chart's hooks, but not its tests.
	// +optional
	DisableHooks bool `json:"disableHooks,omitempty"`

	// DisableSchemaValidation does not check the values against the chart's
	// values.schema.json.
	// +optional
	DisableSchemaValidation bool `json:"disableSchemaValidation,omitempty"`

	// DependsOn lists ChartReleases that must be ready before an install or
	// upgrade begins. If both are deleted, this one is uninstalled first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	DependsOn []Dependency `json:"dependsOn,omitempty"`

	// Approval says which upgrades wait until their plan is approved: Never, the
	// default, Risky or Always.
	// +optional
	Approval ApprovalPolicy `json:"approval,omitempty"`

	// Windows are the times at which an upgrade may begin that no edit asked for.
	// Omitted, they are the operator's default.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Windows []Window `json:"windows,omitempty"`

	// Test governs the chart's test hooks.
	// +optional
	Test Test `json:"test,omitzero"`

	// ServiceAccountName is the ServiceAccount in this namespace whose permissions the
	// release has. Omitted, it has the edit role in this namespace, or the
	// operator's permissions if the operator trusts this namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// Target installs the chart in another namespace or cluster.
	// +optional
	Target *Target `json:"target,omitempty"`

	// Suspend stops all writes to the release's objects, drift repair included.
	// Deleting a suspended release still uninstalls it.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// Timeout is how long an install or upgrade may take before it counts as
	// failed, for example "90s" or "1h30m". Omitted, it is 10m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$`
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// OnFailure says what follows an upgrade that times out or whose hook or test
	// fails. Stall, the default, reports it and finishes if the cause goes away.
	// Rollback returns to the last good revision.
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`

	// Retries is how often a failed install or upgrade is tried again with the
	// same inputs, after a growing pause. -1 is for ever.
	// +optional
	// +kubebuilder:validation:Minimum=-1
	Retries int32 `json:"retries,omitempty"`

	// Install gives the first install another timeout or number of retries.
	// +optional
	Install Install `json:"install,omitzero"`

	// Readiness says what an install or upgrade waits for. Omitted, it waits
	// until every object is ready as kstatus reads it.
	// +optional
	Readiness Readiness `json:"readiness,omitzero"`

	// Recreate governs objects whose immutable fields change.
	// +optional
	Recreate Recreate `json:"recreate,omitzero"`

	// Drift governs changes that others make to the chart's fields.
	// +optional
	Drift Drift `json:"drift,omitzero"`

	// Adopt lets the release take over objects that exist already. Never is the
	// default. HelmRelease takes over the Helm release of the same name and
	// retires Helm's record of it. Unowned also takes objects that belong to no
	// release.
	// +optional
	Adopt AdoptPolicy `json:"adopt,omitempty"`

	// DeletionPolicy says what deleting the release does to its objects. Delete,
	// the default, removes all but CRDs, what holds data and what the chart
	// keeps. Orphan leaves everything running.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// ChartReference names a chart and where it is kept.
//
// +kubebuilder:validation:XValidation:rule="!has(self.secretRef) || has(self.repository)",message="secretRef needs a repository"
type ChartReference struct {
	// Name is the chart's name, as in its Chart.yaml.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][A-Za-z0-9._+-]*$`
	Name string `json:"name"`

	// Repository is the oci:// path that holds the chart, without the chart's
	// name, or the https:// or http:// address of a repository with an
	// index.yaml. Omitted, the chart comes from the operator's own catalog.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^(oci|https?)://[^/@\s]+(/\S*)?$`
	Repository string `json:"repository,omitempty"`

	// SecretRef names a Secret in this namespace with the repository's
	// credentials: username and password or .dockerconfigjson, and ca.crt,
	// tls.crt and tls.key.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// PassCredentials also sends the credentials to the other hosts on which the
	// repository's index.yaml lists charts.
	// +optional
	PassCredentials bool `json:"passCredentials,omitempty"`

	// Digest pins the chart to the SHA-256 digest of its OCI manifest or its
	// archive. It needs a repository and Manual management. The version may then
	// be omitted.
	// +optional
	// +kubebuilder:validation:Pattern=`^sha256:[0-9a-f]{64}$`
	Digest string `json:"digest,omitempty"`

	// Verify says whose signature a chart from a repository must have.
	// +optional
	Verify *Verification `json:"verify,omitempty"`
}

// SecretReference names a Secret in the release's namespace.
type SecretReference struct {
	// Name is the Secret's name.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}

// ValuesReference names a values file in a Secret or ConfigMap.
type ValuesReference struct {
	// Kind is Secret or ConfigMap.
	// +required
	// +kubebuilder:validation:Enum=Secret;ConfigMap
	Kind string `json:"kind"`

	// Name is the object's name in this namespace.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`

	// Key holds the file. Omitted, it is values.yaml.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`

	// TargetPath makes the key's content one value, at a path written as for
	// helm --set, such as auth.password. It overrides all other values.
	// +optional
	// +kubebuilder:validation:MaxLength=250
	TargetPath string `json:"targetPath,omitempty"`

	// Typed reads the value for targetPath as helm --set does, so that true, 3
	// and {a,b} are not text unless they are in quotes.
	// +optional
	Typed bool `json:"typed,omitempty"`

	// Optional lets the release go on while the object or key is missing.
	// +optional
	Optional bool `json:"optional,omitempty"`
}

// Target says where a release's objects live.
//
// +kubebuilder:validation:XValidation:rule="has(self.__namespace__) == has(oldSelf.__namespace__) && (!has(self.__namespace__) || self.__namespace__ == oldSelf.__namespace__)",message="target.namespace is immutable: create another ChartRelease"
// +kubebuilder:validation:XValidation:rule="has(self.kubeconfigSecretRef) == has(oldSelf.kubeconfigSecretRef)",message="kubeconfigSecretRef cannot be added or removed: create another ChartRelease"
type Target struct {
	// Namespace is what templates see as .Release.Namespace. Omitted, it is the
	// release's own. Immutable.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`

	// CreateNamespace creates that namespace if it is missing. It is never deleted.
	// +optional
	CreateNamespace bool `json:"createNamespace,omitempty"`

	// StorageNamespace is where Helm keeps its record of the release, for an
	// adoption and for refit eject. Omitted, an adoption looks in the target
	// namespace and then in the release's own.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	StorageNamespace string `json:"storageNamespace,omitempty"`

	// KubeconfigSecretRef names a Secret in this namespace whose key kubeconfig
	// (or value) reaches another cluster, with no exec plugin and no file paths.
	// It cannot be added or removed later.
	// +optional
	KubeconfigSecretRef *SecretReference `json:"kubeconfigSecretRef,omitempty"`
}

// Install overrides settings until the release has first been deployed.
type Install struct {
	// Timeout stands in for spec.timeout.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$`
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// Retries stands in for spec.retries.
	// +optional
	// +kubebuilder:validation:Minimum=-1
	Retries *int32 `json:"retries,omitempty"`
}

// Recreate governs objects whose immutable fields change.
type Recreate struct {
	// Policy Safe, the default, recreates built-in objects that hold neither data
	// nor an address, and those listed in allow. Never stalls the release instead.
	// +optional
	Policy RecreatePolicy `json:"policy,omitempty"`

	// Allow consents to recreating these objects although data or an address may
	// be lost with them, and to these workloads starting on empty volumes.
	// Remove an entry once its upgrade is done.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	Allow []Consent `json:"allow,omitempty"`
}

// Consent names one object of the release.
type Consent struct {
	// Kind is the object's kind.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// Name is the object's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Namespace is needed only for an object outside the target namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
}

// Drift governs changes that others make to the chart's fields.
type Drift struct {
	// Policy Repair, the default, puts changed and deleted objects back. Report
	// only names them in the Drifted condition, until the next upgrade.
	// +optional
	Policy DriftPolicy `json:"policy,omitempty"`

	// Ignore lists fields that are set when an object is created and left to
	// others from then on.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Ignore []IgnoreRule `json:"ignore,omitempty"`
}

// IgnoreRule leaves fields of some objects to others.
type IgnoreRule struct {
	// Kind limits the rule to one kind.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind,omitempty"`

	// Name limits the rule to objects of one name.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`

	// Paths are JSON pointers such as /spec/replicas. In a list, a segment is an
	// index or an item's name. * stands for every key or item.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:Pattern=`^/.+`
	Paths []string `json:"paths"`
}
