package data

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestPVCsOutliveTheirStatefulSet(t *testing.T) {
	t.Parallel()
	consent := ", recreate: {allow: [{kind: StatefulSet, name: renamed}]}"
	for name, spec := range map[string]string{
		"dropped": specOf(other), "renamed": specOf(statefulSet("renamed", "1Gi", deletesPVCs)) + consent, "uninstalled": "",
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			s.deploy(statefulSet("db", "1Gi", "replicas: 2", deletesPVCs))
			kept := s.keepsPVCs(2)
			if spec == "" {
				s.Uninstall(release)
			} else {
				s.Contains(s.planNote(spec), "prune db: its PVCs stay: data-db-0, data-db-1")
				s.Deploy(release, spec)
			}
			s.Must(s.Absent("db", &appsv1.StatefulSet{}))
			s.Event("PVCsKept", "db is deleted", "data-db-0, data-db-1")
			kept()
		})
	}
}

// The controller no longer looks after a PVC without a pod, but the set still owns it.
func TestPVCsOfScaledDownPodsOutliveTheirStatefulSet(t *testing.T) {
	s := begin(t)
	const policy = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}"
	s.deploy(statefulSet("db", "1Gi", "replicas: 2", policy))
	kept := s.keepsPVCs(2)
	s.deploy(statefulSet("db", "1Gi", "replicas: 0", policy))
	s.Uninstall(release)
	kept()
}

func TestScalingDownKeepsPVCs(t *testing.T) {
	t.Parallel()
	for name, smaller := range map[string]string{
		"fewer replicas": "replicas: 1", "other ordinals": "replicas: 1, ordinals: {start: 2}", "in a handover": "replicas: 1, serviceName: db",
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			s.deploy(statefulSet("db", "1Gi", "replicas: 3", deletesPVCs))
			kept, spec := s.keepsPVCs(3), specOf(statefulSet("db", "1Gi", smaller, deletesPVCs))
			s.Contains(s.planNote(spec), "its PVCs stay", "data-db-1")
			s.Deploy(release, spec)
			s.Event("PVCsKept", "scaled down", "data-db-1")
			s.equal("the pods", len(s.Pods()), 1)
			s.equal("the policy", string(harness.Get[appsv1.StatefulSet](s.Case, "db").Spec.PersistentVolumeClaimRetentionPolicy.WhenScaled), "Delete")
			kept()
		})
	}
}

func TestRepairingAScaleUpKeepsPVCs(t *testing.T) {
	s := begin(t)
	s.deploy(statefulSet("db", "1Gi", "replicas: 1", deletesPVCs))
	var kept func()
	s.offline(func() {
		s.Kubectl("scale", "statefulset/db", "--replicas=3")
		s.awaitField("statefulsets/db", "/status/readyReplicas", "3")
		kept = s.keepsPVCs(3)
	})
	s.awaitField("statefulsets/db", "/status/replicas", "1")
	s.awaitField("statefulsets/db", "/spec/persistentVolumeClaimRetentionPolicy/whenScaled", "Delete")
	kept()
}

func TestAWorkloadIsPutBackWithItsSize(t *testing.T) {
	t.Parallel()
	for kind, manifest := range map[string]string{
		"StatefulSet": statefulSet("db", "1Gi", "replicas: 1", deletesPVCs), "Deployment": workload("Deployment", "db", "", "volumes: [{name: data}]"),
	} {
		for _, cascade := range []string{"orphan", "background"} {
			t.Run(kind+"/"+cascade, func(t *testing.T) {
				s, ref := begin(t), strings.ToLower(kind)+"s/db"
				s.deploy(manifest, `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: db},
  spec: {minReplicas: 1, maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: `+kind+`, name: db} } }`)
				scale := func() {
					s.Kubectl("patch", ref, "--subresource=scale", "--field-manager=autoscaler", "--type=merge", `--patch={"spec": {"replicas": 3}}`)
					s.awaitField(ref, "/status/readyReplicas", "3")
				}
				if cascade == "background" { // Only the status can tell the size then.
					scale()
					s.Reconcile(release)
				}
				pvcs := s.PVCs()
				s.offline(func() {
					scale()
					pvcs = s.PVCs()
					s.Kubectl("delete", ref, "--cascade="+cascade)
					if cascade == "background" {
						s.Eventually("the pods to end", func() error { return noneOf(s.Pods()) })
					}
				})
				s.awaitField(ref, "/status/readyReplicas", "3")
				s.Reconcile(release)
				s.awaitField(ref, "/spec/replicas", "3")
				if cascade == "orphan" {
					s.equal("the PVCs", s.PVCs(), pvcs)
				}
			})
		}
	}
}

func noneOf(objects map[string]types.UID) error {
	if len(objects) > 0 {
		return fmt.Errorf("there are %v", objects)
	}
	return nil
}

// setOwner makes one of the namespace's objects the owner of another, as a controller would.
func (s *scene) setOwner(dependent, owner string) {
	s.T.Helper()
	reference := s.Kubectl("get", owner, `--output=jsonpath={"{"}"apiVersion": "{.apiVersion}", "kind": "{.kind}", "name": "{.metadata.name}", "uid": "{.metadata.uid}"{"}"}`)
	s.Kubectl("patch", dependent, "--type=merge", `--patch={"metadata": {"ownerReferences": [`+reference+`]}}`)
}

func TestAPVCOutlivesAnyOwner(t *testing.T) {
	s := begin(t)
	frozen := func(value string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}, immutable: true, data: {a: " + value + "} }"
	}
	s.deploy(frozen("one"))
	s.Apply(pvc("data", "1Gi"))
	kept := s.keepsPVCs(1)
	for _, next := range []string{frozen("two"), other} {
		s.setOwner("pvc/data", "configmap/owner")
		s.deploy(next)
		kept()
	}
}

func (s *scene) databaseCRD() string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: databases.%s.example.com},
  spec: {group: %[1]s.example.com, names: {kind: Database, plural: databases}, scope: Namespaced,
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object} } }]} }`, s.Namespace)
}

func TestACustomResourceThatOwnsPVCsStays(t *testing.T) {
	t.Parallel()
	s := start(env.Case(t), harness.Setup{})
	database := func(name string) string {
		return fmt.Sprintf("{apiVersion: %s.example.com/v1, kind: Database, metadata: {name: %s} }", s.Namespace, name)
	}
	s.deploy(s.databaseCRD(), database("full"), database("empty"), generated)
	password := s.password("generated")
	s.Apply(join(pvc("data", "1Gi"), other))
	databases := "databases." + s.Namespace + ".example.com"
	s.setOwner("configmap/other", databases+"/full")
	s.setOwner("pvc/data", "configmap/other")
	kept := s.keepsPVCs(1)

	s.Contains(s.planNote(specOf(s.databaseCRD())), "orphan full", "these PVCs would be deleted with it: data", "prune empty")
	s.deploy(s.databaseCRD())
	s.equal("the databases", s.Kubectl("get", databases, "--output=jsonpath={.items[*].metadata.name}"), "full")
	kept()
	s.Uninstall(release)
	s.deploy(s.databaseCRD(), database("full"), generated)
	s.equal("the password", s.password("generated"), password)
}

func TestACustomResourceThatMayOwnPVCsStaysWhereTheyCannotBeListed(t *testing.T) {
	t.Parallel()
	c := env.Case(t)
	group := c.Namespace + ".example.com"
	s := &scene{Case: c}
	s.Apply(strings.Replace(s.databaseCRD(), "type: object", "type: object, x-kubernetes-preserve-unknown-fields: true", 1))
	s.Kubectl("wait", "--for=condition=Established", "crd/databases."+group)
	s.Kubectl("create", "role", "remote", "--verb=*", "--resource=databases."+group)
	s.Kubectl("create", "rolebinding", "remote", "--role=remote", "--user="+c.Namespace)
	kubeconfig, err := s.KubeconfigFor(s.UserConfig(c.Namespace))
	s.Must(err)
	s.Kubectl("create", "secret", "generic", "remote", "--from-file=kubeconfig="+kubeconfig)
	database := func(name, spec string) string {
		return fmt.Sprintf("{apiVersion: %s/v1, kind: Database, metadata: {name: %s}, spec: {%s} }", group, name, spec)
	}
	s = start(c, harness.Setup{})
	s.Deploy(release, specOf(database("full", "storage: 1Gi"), database("empty", "port: 1"))+", target: {kubeconfigSecretRef: {name: remote}}")
	s.Uninstall(release)
	s.equal("the databases", s.Kubectl("get", "databases."+group, "--output=jsonpath={.items[*].metadata.name}"), "full")
	s.Event("ObjectsKept", "full", "it may own PVCs")
}

func TestAHooksPVCIsNotDeleted(t *testing.T) {
	s := begin(t)
	hook := strings.Replace(pvc("scratch", "1Gi"), "name: scratch", "name: scratch, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded} ", 1)
	s.Contains(strings.Join(s.deploy(other, hook).Status.Warnings, "\n"), "scratch", "left in place because it holds data")
	s.keepsPVCs(1)()
}

func TestAnotherReleaseAdoptsWhatOneHasDropped(t *testing.T) {
	s := begin(t)
	s.deploy(pvc("data", "1Gi"))
	kept := s.keepsPVCs(1)
	s.deploy(other)
	s.deploy(pvc("data", "1Gi"), other) // Its former owner needs no setting.
	s.deploy(other)
	s.equal("its owner", object.OwnerOf(harness.Get[corev1.PersistentVolumeClaim](s.Case, "data")), object.Owner{})

	s.Release("heir", specOf(pvc("data", "1Gi")))
	s.Stalled("heir", v1alpha1.ReasonOwnershipConflict, "adopt: Unowned")
	s.Deploy("heir", specOf(pvc("data", "1Gi"))+", adopt: Unowned")
	s.Release(release, specOf(pvc("data", "1Gi"), other))
	s.Stalled(release, v1alpha1.ReasonOwnershipConflict, "ChartRelease "+s.Namespace+"/heir")
	kept()
}

// 0.1.0 left its marks on what it kept.
func TestAnotherReleaseAdoptsWhatStillBearsOldMarks(t *testing.T) {
	s := begin(t)
	s.deploy(pvc("data", "1Gi"))
	marked := harness.Get[corev1.PersistentVolumeClaim](s.Case, "data")
	s.deploy(other)
	unmarked := harness.Get[corev1.PersistentVolumeClaim](s.Case, "data")
	unmarked.Labels, unmarked.Annotations = marked.Labels, labels.Merge(unmarked.Annotations, marked.Annotations)
	s.Must(s.Client.Update(t.Context(), unmarked))
	s.Deploy("heir", specOf(pvc("data", "1Gi"))+", adopt: Unowned")
}

func TestDeletingTheCRDOrphansItsReleases(t *testing.T) {
	t.Parallel()
	s := start(harness.NewEnv(t, cluster.Options{Nodes: 1}).Case(t), harness.Setup{Untrusted: true})
	spec := specOf(statefulSet("db", "1Gi", deletesPVCs), generated, hookMap("welcome", "pre-install"), hookMap("farewell", "pre-delete"))
	s.Deploy(release, spec)
	pods, password, since := s.Pods(), s.password("generated"), time.Now()

	crd := harness.Root("manifests", "crd", "refit.dev_chartreleases.yaml")
	s.Kubectl("delete", "-f", crd)
	s.Event("Orphaned", "CRD")
	s.Must(harness.None(s.ChildWrites(since)))
	s.offline(func() {
		s.Must(s.Define(t.Context(), "", crd))
	})
	s.Deploy(release, spec)
	s.equal("the pods", s.Pods(), pods)
	s.equal("the password", s.password("generated"), password)
	s.equal("the hooks that ran", s.hooksRun(since), []string(nil))

	// With no operator to let them go, the CRD hangs. If it is forced, its resources come back with the next one.
	s.offline(func() {
		s.Kubectl("delete", "-f", crd, "--wait=false")
		s.Await(release, "to be deleted, a second ago", func(r *v1alpha1.ChartRelease) error {
			if deleted := r.DeletionTimestamp; deleted == nil || time.Since(deleted.Time) < time.Second {
				return errors.New("it is not")
			}
			return nil
		})
		s.Kubectl("patch", "-f", crd, "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
		s.Must(s.Define(t.Context(), "", crd))
	})
	s.Gone(release)
	s.Deploy(release, spec)
	s.equal("the pods after the CRD was forced", s.Pods(), pods)
	s.Uninstall(release)
	s.Must(s.Absent("db", &appsv1.StatefulSet{}))
}

func hookMap(name, events string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: hook-%s, annotations: {helm.sh/hook: '%s'} } }", name, events)
}

// hooksRun names the objects of hookMap that the operator has written since a time.
func (s *scene) hooksRun(since time.Time) (names []string) {
	for _, write := range s.ChildWrites(since) {
		if name, isHook := strings.CutPrefix(write.Name, "hook-"); isHook && write.Verb == "patch" {
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}
