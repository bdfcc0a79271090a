package node

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/helmlib"
	"github.com/refit-operator/refit/test/internal/load"
)

func passwordOf(c *harness.Case) string {
	c.T.Helper()
	return string(harness.Get[corev1.Secret](c, "store").Data["password"])
}

// fill stores the release's password in etcd, as a database does at its first start. The function that it
// returns requires that the etcd behind the Service has that on its disk, and that it is still the release's.
func fill(c *harness.Case) (intact func()) {
	c.T.Helper()
	put := post(serviceURL(c, "store")+"/v3/kv/put", func(int) entry { return entry{Key: []byte("password"), Value: []byte(passwordOf(c))} })
	c.Eventually("a write to etcd", func() error {
		_, err := load.Send(c.NodeClient(), put, 0)
		return err
	})
	return func() {
		c.T.Helper()
		if stored := readAll(c, serviceURL(c, "store"))["password"]; stored == "" || stored != passwordOf(c) {
			c.T.Fatalf("etcd has the password %q, and the release %q", stored, passwordOf(c))
		}
	}
}

func TestDataAndItsPasswordSurviveARenameAndAReinstall(t *testing.T) {
	t.Parallel()
	c := begin(t)
	values := newStore(c)
	c.Deploy("store", specOf(c, "etcd", values))
	intact, pods := fill(c), c.Pods()

	renamed := values
	renamed.Name = "renamed"
	c.Release("store", specOf(c, "etcd", renamed))
	c.Stalled("store", v1alpha1.ReasonConsentRequired, "data-store-0")
	intact()

	c.Uninstall("store")
	awaitGone(c, pods)
	c.Deploy("store", specOf(c, "etcd", values))
	intact()
}

func TestDataSurvivesARestoreInMidHandover(t *testing.T) {
	t.Parallel()
	c := begin(t)
	values := newStore(c)
	c.Deploy("store", specOf(c, "etcd", values))
	intact, pods, old := fill(c), c.Pods(), harness.Get[appsv1.StatefulSet](c, "store")

	// The policy holds the handover at its worst: the pod has no StatefulSet, and its old labels.
	values.Labels, values.LogLevel = changedValue.to, "error"
	c.Apply(holdPodLabels)
	c.Eventually("the policy to hold", func() error {
		if _, err := c.Env.Kubectl(t.Context(), "", "label", "pod/store-0", "probe=1", "--dry-run=server", "--namespace", c.Namespace); err != nil {
			return nil
		}
		return errors.New("it does not")
	})
	c.Release("store", specOf(c, "etcd", values))
	c.Stalled("store", v1alpha1.ReasonObjectRefused, "held by the test")
	c.Must(c.Absent(old.Name, &appsv1.StatefulSet{}))

	c.Restore(c.BackUp("secrets,chartreleases"))
	c.Kubectl("delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", c.Namespace)
	c.Ready("store")
	awaitGone(c, pods)
	intact()
}

// holdPodLabels rejects the label probe, and those changes of a pod's labels that follow the deletion of its workload.
const holdPodLabels = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}]
  validations:
  - message: held by the test
    expression: "!('probe' in object.metadata.labels) && (has(oldObject.metadata.ownerReferences) || object.metadata.labels == oldObject.metadata.labels)"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny]}`

func TestDataSurvivesAnAdoptionFromFlux(t *testing.T) {
	t.Parallel()
	home, target := begin(t), begin(t)
	values := newStore(target)
	encoded, err := json.Marshal(values)
	home.Must(err)
	helm := helmlib.New(target, home, false)
	helm.Install(os.DirFS(filepath.Join("testdata", "etcd")), string(encoded[1:len(encoded)-1]))
	intact, pods := fill(target), target.Pods()

	target.Kubectl("create", "rolebinding", "flux", "--clusterrole=edit", "--user=refit:"+home.Namespace)
	home.Deploy("app", specOf(home, "etcd", values)+", adopt: HelmRelease, target: {namespace: "+target.Namespace+"}")
	intact()
	if !maps.Equal(pods, target.Pods()) || len(home.PVCs()) > 0 || helm.Records() > 0 {
		t.Errorf("the pods were %v and are %v; Helm's namespace has the PVCs %v and %d records", pods, target.Pods(), home.PVCs(), helm.Records())
	}
}
