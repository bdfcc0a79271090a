package helmoperator

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/revision"
)

// helm-operator's condition types.
const (
	initialized    = "Initialized"
	deployed       = "Deployed"
	releaseFailed  = "ReleaseFailed"
	irreconcilable = "Irreconcilable"
)

func isHelmOperators(conditionType string) bool {
	return slices.Contains([]string{initialized, deployed, releaseFailed, irreconcilable}, conditionType)
}

// foundByDryRun are the reasons that helm-operator meets before it begins an upgrade, and reports as Irreconcilable.
var foundByDryRun = []string{
	v1alpha1.ReasonInvalidSpec, v1alpha1.ReasonInvalidValues, v1alpha1.ReasonRenderFailed, v1alpha1.ReasonLimitExceeded,
	v1alpha1.ReasonKindNotServed, v1alpha1.ReasonOwnershipConflict,
}

// Status is the engine's status and helm-operator's in one.
type Status struct {
	*v1alpha1.ChartReleaseStatus
	// Conditions has helm-operator's first, where scripts look for them by index.
	Conditions      []Condition      `json:"conditions"`
	DeployedRelease *DeployedRelease `json:"deployedRelease,omitempty"`
}

// Condition is a metav1.Condition that needs no reason, as Initialized has none.
type Condition struct {
	Type               string                 `json:"type"`
	Status             metav1.ConditionStatus `json:"status"`
	ObservedGeneration int64                  `json:"observedGeneration,omitempty"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
	Reason             string                 `json:"reason,omitempty"`
	Message            string                 `json:"message,omitempty"`
}

// DeployedRelease names the release and its objects.
type DeployedRelease struct {
	Name     string `json:"name,omitempty"`
	Manifest string `json:"manifest,omitempty"`
}

// earlier is helm-operator's part of the status that a resource has.
type earlier struct {
	Conditions      []Condition      `json:"conditions"`
	DeployedRelease *DeployedRelease `json:"deployedRelease"`
}

func earlierOf(resource *unstructured.Unstructured) (found earlier) {
	if status, ok := resource.Object["status"].(map[string]any); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(status, &found) != nil {
		return earlier{}
	}
	return found
}

func (e earlier) condition(conditionType string) *Condition {
	if i := slices.IndexFunc(e.Conditions, func(c Condition) bool { return c.Type == conditionType }); i >= 0 {
		return &e.Conditions[i]
	}
	return nil
}

// StatusOf derives a resource's whole status from the engine's. Rejected is true if a change is due and cannot begin.
func StatusOf(resource *unstructured.Unstructured, engines *v1alpha1.ChartReleaseStatus, rejected bool) Status {
	before := earlierOf(resource)
	s := Status{ChartReleaseStatus: engines, DeployedRelease: before.DeployedRelease}
	s.Conditions = []Condition{{Type: initialized, Status: metav1.ConditionTrue}}
	s.addDeployed(resource, before)
	s.addFailures(resource, rejected)
	for i, condition := range s.Conditions {
		if s.Conditions[i].LastTransitionTime = metav1.Now(); before.condition(condition.Type) != nil && before.condition(condition.Type).Status == condition.Status {
			s.Conditions[i].LastTransitionTime = before.condition(condition.Type).LastTransitionTime
		}
	}
	for _, condition := range engines.Conditions {
		s.Conditions = append(s.Conditions, Condition(condition))
	}
	return s
}

// addDeployed keeps what helm-operator said until a revision of Refit's is deployed.
func (s *Status) addDeployed(resource *unstructured.Unstructured, before earlier) {
	i := slices.IndexFunc(s.History, func(r v1alpha1.Revision) bool { return r.Phase == v1alpha1.PhaseDeployed })
	switch {
	case resource.GetDeletionTimestamp() != nil && meta.IsStatusConditionTrue(s.ChartReleaseStatus.Conditions, v1alpha1.ConditionReconciling):
		s.Conditions = append(s.Conditions, Condition{
			Type: deployed, Status: metav1.ConditionFalse, Reason: "UninstallSuccessful", Message: "its objects are being removed",
		})
	case i >= 0:
		s.Conditions = append(s.Conditions, deployedBy(s.History[i]))
		if i == 0 {
			s.DeployedRelease = &DeployedRelease{Name: resource.GetName(), Manifest: outline(s.Inventory)}
		}
	case before.condition(deployed) != nil:
		s.Conditions = append(s.Conditions, *before.condition(deployed))
	}
}

// deployedBy points to the chart's notes and does not quote them, as they may contain passwords.
func deployedBy(entry v1alpha1.Revision) Condition {
	reason := "UpgradeSuccessful"
	if entry.Operation == v1alpha1.OperationInstall || entry.Number == 1 {
		reason = "InstallSuccessful"
	}
	return Condition{Type: deployed, Status: metav1.ConditionTrue, Reason: reason, Message: fmt.Sprintf(
		"%s %s is deployed. Its notes are under the key %s of Secret %s", entry.ChartName, entry.Chart.Version, revision.NotesKey, entry.Secret)}
}

// outline is a manifest that names each object and leaves out its content, so it reveals no Secret.
func outline(inventory []v1alpha1.Child) string {
	var text strings.Builder
	for _, child := range inventory {
		if child.Role != "" {
			continue
		}
		obj := &unstructured.Unstructured{}
		obj.SetAPIVersion(child.APIVersion)
		obj.SetKind(child.Kind)
		obj.SetName(child.Name)
		obj.SetNamespace(child.Namespace)
		document, _ := yaml.Marshal(obj.Object) // Strings always encode.
		text.WriteString("---\n")
		text.Write(document)
	}
	return text.String()
}

func (s *Status) addFailures(resource *unstructured.Unstructured, rejected bool) {
	ready := meta.FindStatusCondition(s.ChartReleaseStatus.Conditions, v1alpha1.ConditionReady)
	if ready == nil || (ready.Reason != v1alpha1.ReasonRetrying && !meta.IsStatusConditionTrue(s.ChartReleaseStatus.Conditions, v1alpha1.ConditionStalled)) {
		return
	}
	add := func(conditionType, reason string) {
		s.Conditions = append(s.Conditions, Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: ready.Message})
	}
	changing := rejected || (len(s.History) > 0 && (s.History[0].Phase != v1alpha1.PhaseDeployed || s.History[0].Failure != nil))
	switch {
	case resource.GetDeletionTimestamp() != nil:
		add(releaseFailed, "UninstallError")
	case s.DeployedRelease == nil:
		add(releaseFailed, "InstallError")
	case changing:
		if add(releaseFailed, "UpgradeError"); slices.Contains(foundByDryRun, ready.Reason) {
			add(irreconcilable, "ReconcileError")
		}
	default:
		add(irreconcilable, "ReconcileError")
	}
}
