package data

import (
	"cmp"
	"io/fs"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/cli/adopt"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/helmlib"
)

// installAsFlux returns a scene in the namespace of Helm's record, and one in that of the objects.
func installAsFlux(t *testing.T) (home, target *scene, helm helmlib.Helm) {
	t.Parallel()
	target = &scene{Case: env.Case(t)}
	home = start(env.Case(t), harness.Setup{
		Untrusted: true, Charts: []fs.FS{database()},
		Tune: func(o *operator.Options) { o.WatchNamespaces = append(o.WatchNamespaces, target.Namespace) },
	})
	helm = helmlib.New(target.Case, home.Case, false)
	helm.Install(database(), "")
	target.awaitField("statefulsets/db", "/status/readyReplicas", "1")
	return home, target, helm
}

func TestAdoptAReleaseWhoseRecordIsElsewhere(t *testing.T) {
	home, target, helm := installAsFlux(t)
	pods, passwords := target.Pods(), target.passwords()
	admin, err := kube.NewCluster(t.Context(), env.Config, kube.Options{})
	home.Must(cmp.Or(err, admin.Discover(0)))
	record, err := helmstorage.Find(t.Context(), admin.As(""), home.Namespace, release)
	home.Must(err)
	printed, err := adopt.Request{Namespace: home.Namespace, Name: release}.Objects(record)
	home.Must(err)
	home.Must(home.Client.Create(t.Context(), printed[0].(client.Object)))
	home.Stalled(release, v1alpha1.ReasonPermissionDenied)

	target.Kubectl("create", "rolebinding", "flux", "--clusterrole=edit", "--user=refit:"+home.Namespace)
	home.equal("the operation", home.Ready(release).Status.History[0].Operation, v1alpha1.OperationAdopt)
	home.equal("the pods", target.Pods(), pods)
	home.equal("the passwords", target.passwords(), passwords)
	home.equal("the hooks that ran", home.hooksRun(time.Time{}), []string(nil))
	home.equal("Helm's records", helm.Records(), 0)
	home.Must(noneOf(home.Pods()))
}

func TestAnAdoptionInTheWrongNamespaceIsRefused(t *testing.T) {
	home, target, helm := installAsFlux(t)
	home.Release(release, databaseSpec+", adopt: HelmRelease")
	home.Stalled(release, v1alpha1.ReasonOwnershipConflict, "has its objects in the namespace "+target.Namespace, "refit adopt app -n "+home.Namespace)
	home.Uninstall(release)
	home.Must(noneOf(home.PVCs()))
	home.equal("Helm's records", helm.Records(), 1)
}

func TestAnAdoptionThatFindsNoObjectIsRefused(t *testing.T) {
	s := begin(t, database())
	helm := helmlib.New(s.Case, s.Case, false)
	helm.Install(database(), "")
	s.Kubectl("delete", "statefulset/db", "secret/generated", "secret/reused", "secret/hooked", "configmap/hook-welcome")
	s.Release(release, databaseSpec+", adopt: HelmRelease")
	s.Stalled(release, v1alpha1.ReasonOwnershipConflict, "none of its 3 objects exists", "remove spec.adopt")
	s.equal("Helm's records", helm.Records(), 1)
	s.Deploy(release, databaseSpec)
}
