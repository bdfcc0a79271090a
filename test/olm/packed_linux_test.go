package olm

import (
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/refit-operator/refit/internal/pack/artifact"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/packed"
)

// testPacked takes a third-party chart across a selector change, with the permissions that OLM grants for one namespace.
func testPacked(t *testing.T) {
	t.Parallel()
	system, team := begin(t, "rollouts-system"), begin(t, "team")
	product := packed.Product{Chart: "argo-rollouts", Kind: "ArgoRollouts", Refit: refit, Registry: registry}
	older, newer := product.PackOldAndNew(system)
	catalog := artifact.Catalog(t.TempDir())
	addInline(system, catalog, filepath.Join(older.Dir, "bundle"), "stable", "fast")
	addInline(system, catalog, filepath.Join(newer.Dir, "bundle"), "fast")

	registry.Follow(system, system.Namespace, product.Name())
	subscribe(system, catalog, product.Name(), team.Namespace)
	awaitInstalled(system, product.Name()+".v"+older.Version)
	team.Kubectl("apply", "-f", older.Sample())
	product.AwaitDeployed(team, older)
	before := harness.Get[appsv1.Deployment](team, "example-argo-rollouts")

	switchChannel(system, product.Name(), "fast")
	awaitInstalled(system, product.Name()+".v"+newer.Version)
	product.AwaitDeployed(team, newer)
	if harness.Get[appsv1.Deployment](team, before.Name).UID == before.UID {
		t.Error("the selector changed, but the Deployment is the same")
	}

	account := "--as=system:serviceaccount:" + system.Namespace + ":" + product.Name()
	if answer, _ := env.Kubectl(t.Context(), "", "auth", "can-i", "delete", "deployments", "--namespace=default", account); answer != "no\n" {
		t.Errorf("may the operator delete Deployments in a namespace that it does not serve? %s", answer)
	}
	team.Kubectl("delete", "-f", newer.Sample(), "--timeout=2m")
	team.Must(team.Absent(before.Name, &appsv1.Deployment{}))
}
