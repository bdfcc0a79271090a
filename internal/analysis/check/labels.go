package check

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

const recreated = "each new version will have to recreate it"

// labelFields lists the fields in which a label must not change with the version, and what happens if it does.
var labelFields = map[schema.GroupKind][]struct{ path, where, harm string }{
	object.Deployment: {{"/spec/selector/matchLabels/*", "its selector", recreated}},
	object.DaemonSet:  {{"/spec/selector/matchLabels/*", "its selector", recreated}},
	object.StatefulSet: {
		{"/spec/selector/matchLabels/*", "its selector", recreated},
		{"/spec/volumeClaimTemplates/*/metadata/labels/*", "a volumeClaimTemplate", recreated},
	},
	object.Service: {{"/spec/selector/*", "its selector", "a plain upgrade cuts it off from the old pods before new ones are ready"}},
}

var versionKeys = []string{"app.kubernetes.io/version", "helm.sh/chart"}

// versionLabels warns of labels that name the version of the chart or its application where they must not change.
func versionLabels(obj *unstructured.Unstructured, content *revision.Revision) (warnings []string) {
	for _, place := range labelFields[obj.GroupVersionKind().GroupKind()] {
		for _, label := range fields.ParsePointer(place.path).Expand(obj.Object) {
			key, value := label[len(label)-1], label.Text(obj.Object)
			if slices.Contains(versionKeys, key) || names(value, content.Chart.Version) || names(value, content.Chart.AppVersion) {
				warnings = append(warnings, fmt.Sprintf("%s has the version label %s=%s in %s: %s. Keep the label in metadata only",
					object.RefOf(obj), key, value, place.where, place.harm))
			}
		}
	}
	slices.Sort(warnings)
	return warnings
}

// names is false for a version such as "1" or "latest", which a label may contain by chance.
func names(value, version string) bool {
	version = strings.TrimPrefix(strings.ReplaceAll(version, "+", "_"), "v")
	return strings.Contains(version, ".") && strings.Contains(value, version)
}
