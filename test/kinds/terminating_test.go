package kinds

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/test/internal/harness"
)

// The scaffold's role does not let the operator read its CRD.
func TestDeletingTheCRDOrphansItsResources(t *testing.T) {
	p := begin(t)
	p.ownCRD("Namespaced", anyFields, anyFields)
	p.chart("1.0.0", settings("message: {{ randAlpha 12 }}"))
	p.scaffold()
	running := p.refit()
	p.put("name: one", "{}")
	p.ready("one")
	before := harness.Get[corev1.ConfigMap](p.Case, "one")

	p.Kubectl("delete", "crd", "webs."+p.group)
	running.stop()
	p.ownCRD("Namespaced", anyFields, anyFields)
	p.refit()
	p.put("name: one", "{}")
	p.ready("one")
	after := harness.Get[corev1.ConfigMap](p.Case, "one")
	p.equal("the ConfigMap", fmt.Sprint(after.UID, after.Data), fmt.Sprint(before.UID, before.Data))
	p.uninstall("one")
	p.Must(p.Absent("one", &corev1.ConfigMap{}))
}
