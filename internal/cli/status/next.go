package status

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
)

const (
	retry       = "`kubectl annotate --overwrite RESOURCE " + v1alpha1.AnnotationRetry + "=$RANDOM`"
	planEdit    = "`refit plan -f FILE` tries an edit before you apply it."
	checkValues = "Correct the values. `refit render RELEASE` shows the same error without waiting for the operator."
)

// remedies says what to do for each reason. RELEASE stands for the release's name and namespace, and RESOURCE for its kind too.
var remedies = map[string]string{
	reasonPending:                     "If this lasts, see that the operator runs and serves this namespace.",
	v1alpha1.ReasonSuspended:          "Clear spec.suspend to resume. `refit plan RELEASE` shows what would follow.",
	v1alpha1.ReasonDegraded:           "The spec is deployed, but an object is no longer ready: remove the cause that the message gives.",
	v1alpha1.ReasonRetrying:           "The operator retries by itself. If this lasts, read its log.",
	v1alpha1.ReasonUninstallBlocked:   "Remove what the message names, or set spec.deletionPolicy: Orphan to leave the objects behind.",
	v1alpha1.ReasonInvalidSpec:        "Correct the field. " + planEdit,
	v1alpha1.ReasonChartNotFound:      "Correct spec.chart, or add the chart to the repository or the operator's catalog.",
	v1alpha1.ReasonVersionNotFound:    "Ask for a version that exists in spec.version or spec.versionRange.",
	v1alpha1.ReasonSourceUnavailable:  "Check spec.chart.repository, and that the operator can reach it. It retries by itself.",
	v1alpha1.ReasonSourceRefused:      "Check the credentials in spec.chart.secretRef, and the operator's --allowed-repositories.",
	v1alpha1.ReasonReferenceNotFound:  "Create the Secret or ConfigMap that the message names. The release then continues by itself.",
	v1alpha1.ReasonInvalidValues:      checkValues,
	v1alpha1.ReasonRenderFailed:       checkValues,
	v1alpha1.ReasonLimitExceeded:      "Make the chart, its values or its output smaller.",
	v1alpha1.ReasonKindNotServed:      "Install the CRD that the message names, or turn its objects off in the values.",
	v1alpha1.ReasonObjectRefused:      "Change the values so that the API server accepts the object. " + planEdit,
	v1alpha1.ReasonOwnershipConflict:  "Give the release another name, or take the objects over with spec.adopt.",
	v1alpha1.ReasonPermissionDenied:   "Have an administrator apply what `refit rbac RELEASE` prints, and name that ServiceAccount in spec.serviceAccountName.",
	v1alpha1.ReasonConsentRequired:    "See what would be recreated with `refit plan RELEASE`. Then revert the change, or list the object in spec.recreate.allow.",
	v1alpha1.ReasonRecreateForbidden:  "Revert the change, or set spec.recreate.policy: Safe.",
	v1alpha1.ReasonHookFailed:         "Remove the cause that the message gives. Then change the release, or retry with " + retry + ".",
	v1alpha1.ReasonTestFailed:         "Remove the cause that the message gives, and retry with " + retry + ". Or go back with `refit rollback RELEASE`.",
	v1alpha1.ReasonUnstable:           "Remove the cause of the crash, and the release finishes by itself. Or go back with `refit rollback RELEASE`.",
	v1alpha1.ReasonVerificationFailed: "Find out who published the chart. Only then change spec.chart.verify or spec.chart.digest.",
	v1alpha1.ReasonDependencyNotReady: "Make the release ready that the message names. This one then continues by itself.",
	v1alpha1.ReasonDependencyCycle:    "Remove one of the releases that the message names from another's spec.dependsOn.",
	v1alpha1.ReasonTimedOut:           "Remove the cause that the message gives, and the release finishes by itself. Or go back with `refit rollback RELEASE`.",
	v1alpha1.ReasonRolledBack:         "The last good revision runs. Change the release, or retry with " + retry + ".",
	v1alpha1.ReasonRevisionLost:       "Make the chart and values of that revision available again, or move to another version.",
	v1alpha1.ReasonNewerOperator:      "Upgrade the operator, or run it with --allow-downgrade.",
	v1alpha1.ReasonInvalidKubeconfig:  "Put a kubeconfig with inline credentials in the Secret that spec.target.kubeconfigSecretRef names.",
	v1alpha1.ReasonClusterUnreachable: "Check the network to the target cluster, and its credentials. The operator retries by itself.",
}

func next(release Summary, upToDate metav1.Condition) string {
	remedy, name := remedies[release.Reason], release.title()+" -n "+release.Namespace
	// A vendor's kind has no such fields, and its chart is not at hand. The message words the remedy for it.
	forChartRelease := strings.Contains(remedy, "spec.") || strings.Contains(remedy, "refit plan") || strings.Contains(remedy, "refit render") || strings.Contains(remedy, "refit rbac")
	switch isVendors := release.Kind != v1alpha1.ChartReleaseKind; {
	case isVendors && forChartRelease:
		return "Do as the message says."
	case remedy != "":
	case release.Stalled:
		remedy = "Fix what the message names. " + planEdit
	case upToDate.Reason == v1alpha1.ReasonRollbackHeld:
		remedy = "To end the rollback, change the release, or run " + retry + "."
	case upToDate.Reason == v1alpha1.ReasonApprovalRequired:
		return upToDate.Message + ". `refit approve " + name + "` shows the plan."
	case slices.Contains([]string{
		v1alpha1.ReasonOutsideVersionRange, v1alpha1.ReasonOutsideWindow, v1alpha1.ReasonInvalidWindow, v1alpha1.ReasonDependencyNotReady, v1alpha1.ReasonVerificationFailed,
	}, upToDate.Reason):
		return upToDate.Message + "."
	case upToDate.Reason == v1alpha1.ReasonRolloutQueued, upToDate.Reason == v1alpha1.ReasonRolloutHalted:
		return "An upgrade is due: " + upToDate.Message + "."
	case release.Available != "" && release.Ready == metav1.ConditionTrue && !isVendors:
		return fmt.Sprintf("%[1]s is available: `refit plan %[2]s --version %[1]s` shows what it would change.", release.Available, name)
	}
	return strings.NewReplacer("RELEASE", name, "RESOURCE", strings.ToLower(release.Kind)+" "+release.Name+" -n "+release.Namespace).Replace(remedy)
}
