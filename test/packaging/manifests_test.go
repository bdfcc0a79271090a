package packaging

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/version"
	"github.com/refit-operator/refit/test/internal/cluster"
)

func TestManifests(t *testing.T) {
	t.Parallel()
	c := env.Cluster
	kubectl(t, c, "apply", "--server-side", "-k", root+"manifests")

	for _, step := range []struct {
		name string
		test func(*testing.T, *cluster.Cluster)
	}{
		{"the pod is admitted as restricted", testRestricted},
		{"permissions aggregate", testAggregation},
		{"the policy warns people", testPolicy},
		{"the image runs the examples", testImage},
		{"undeploy keeps releases", testUndeploy},
	} {
		t.Run(step.name, func(t *testing.T) { step.test(t, c) })
	}
}

func testRestricted(t *testing.T, c *cluster.Cluster) {
	kubectl(t, c, "-n", "refit-system", "rollout", "status", "deployment/refit", "--timeout=1m")
	if _, err := c.Kubectl(t.Context(), "", "-n", "refit-system", "run", "lax", "--image=none"); !strings.Contains(fmt.Sprint(err), "restricted") {
		t.Errorf("the namespace does not enforce the restricted level: %v", err)
	}
	if image := kubectl(t, c, "-n", "refit-system", "get", "deployment/refit", "-o=jsonpath={..image}"); !strings.HasSuffix(image, ":"+version.Version) {
		t.Errorf("the image is %s, the code %s", image, version.Version)
	}
}

func testAggregation(t *testing.T, c *cluster.Cluster) {
	for _, role := range []string{"admin", "edit", "view"} {
		kubectl(t, c, "create", "rolebinding", role, "--clusterrole="+role, "--user=has-"+role)
	}
	for _, permission := range []struct{ role, verb, subresource, want string }{
		{"view", "watch", "", "yes"}, {"edit", "create", "", "yes"}, {"admin", "delete", "", "yes"},
		{"view", "patch", "", "no"},
		{"edit", "patch", "status", "no"}, {"admin", "patch", "status", "no"}, {"admin", "update", "status", "no"},
	} {
		eventually(t, func() error {
			got, err := c.Kubectl(t.Context(), "", "auth", "can-i", permission.verb, "chartreleases.refit.dev", "--subresource="+permission.subresource, "--as=has-"+permission.role)
			if !strings.HasPrefix(got, permission.want) {
				return fmt.Errorf("%+v: got %q: %w", permission, got, err)
			}
			return nil
		})
	}
}

type warnings []string

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, message string) {
	*w = append(*w, message)
}

func testPolicy(t *testing.T, c *cluster.Cluster) {
	kubectl(t, c, "apply", "--server-side", "-k", root+"manifests/policy")
	label := map[string]string{v1alpha1.LabelOrigin: v1alpha1.OriginKubernetes}
	for _, meta := range []metav1.ObjectMeta{
		{Name: "child", Labels: label, Annotations: map[string]string{v1alpha1.AnnotationOwner: "refit.dev/ChartRelease/shop/web"}},
		{Name: "ownerless", Labels: label},
		{Name: "foreign"},
	} {
		_, err := kubernetes.NewForConfigOrDie(c.Config).CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
		check(t, err)
	}

	const deletes = "(a delete)"
	for _, edit := range []struct {
		user, manager, object string
		warned                bool
	}{
		{"developer", "kubectl-edit", "child", true},
		{"developer", "", "child", true},
		{"developer", deletes, "child", true},
		{"system:admin", "kubectl-edit", "child", true},
		{"developer", "kubectl-edit", "foreign", false},
		{"developer", "kubectl-edit", "ownerless", false},
		{"developer", "refit", "child", false},
		{"developer", "refit-patch", "child", false},
		{"refit:default", deletes, "child", false},
		{"system:serviceaccount:default:autoscaler", "autoscaler", "child", false},
	} {
		var want warnings
		if edit.warned {
			want = warnings{"kubectl edit chartrelease.refit.dev/web -n shop"}
		}
		eventually(t, func() (err error) {
			var got warnings
			cfg := c.UserConfig(edit.user, "system:masters")
			cfg.WarningHandlerWithContext = &got
			configMaps, dryRun := kubernetes.NewForConfigOrDie(cfg).CoreV1().ConfigMaps("default"), []string{metav1.DryRunAll}
			if edit.manager == deletes {
				err = configMaps.Delete(t.Context(), edit.object, metav1.DeleteOptions{DryRun: dryRun})
			} else {
				_, err = configMaps.Patch(t.Context(), edit.object, types.MergePatchType, []byte(`{"data":{"a":"b"}}`), metav1.PatchOptions{DryRun: dryRun, FieldManager: edit.manager})
			}
			if err == nil && !slices.EqualFunc(got, want, strings.HasSuffix) {
				err = fmt.Errorf("%+v: got the warnings %q", edit, got)
			}
			return err
		})
	}
}

func testUndeploy(t *testing.T, c *cluster.Cluster) {
	kubectl(t, c, "-n", "refit-system", "create", "-k", root+"manifests/samples")
	runMake(t, c, "undeploy")
	if left := kubectl(t, c, "get", "deployments,clusterroles,clusterrolebindings", "-A", "-l=app.kubernetes.io/name=refit", "-o=name"); left != "" {
		t.Errorf("undeploy left %s", left)
	}
	kubectl(t, c, "-n", "refit-system", "get", "-k", root+"manifests/samples")

	runMake(t, c, "deploy", "IMG=registry.example/refit:other")
	if image := kubectl(t, c, "-n", "refit-system", "get", "deployment/refit", "-o=jsonpath={..image}"); image != "registry.example/refit:other" {
		t.Errorf("deploy installed %s", image)
	}
}

func runMake(t *testing.T, c *cluster.Cluster, args ...string) {
	t.Helper()
	path, err := cluster.Tool(t.Context(), "kubectl")
	check(t, err)
	cmd := exec.CommandContext(t.Context(), "make", append(args, "KUBECTL="+path)...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+t.TempDir())
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("make %s: %v\n%s", args, err, out)
	}
}

func kubectl(t *testing.T, c *cluster.Cluster, args ...string) string {
	t.Helper()
	out, err := c.Kubectl(t.Context(), "", args...)
	check(t, err)
	return out
}

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	var last error
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = condition()
		return last == nil, nil
	})
	if err != nil {
		t.Fatal(last)
	}
}
