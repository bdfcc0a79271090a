package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// storedFormats names a dump of what each released format stored. A dump that is
// missing is made with the present code. One that has been released is never changed.
var storedFormats = []string{"v1"}

// storedChart is the chart of the dumps, so it may not change either.
var storedChart = harness.ChartOf("shop", "1.0.0", map[string]string{
	"templates/secret.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: shop}, stringData: {password: "{{ randAlphaNum 12 }}"}}`,
	"templates/deployment.yaml": `
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 0
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: shop, image: "shop:{{ .Values.tag }}"}]}`,
})

func TestWhatAReleasedVersionStoredStillServes(t *testing.T) {
	t.Parallel()
	for _, format := range storedFormats {
		t.Run(format, func(t *testing.T) {
			c, path := env.CaseIn(t, "stored-"+format), "testdata/stored-"+format+".yaml"
			dump, err := os.ReadFile(path)
			if errors.Is(err, fs.ErrNotExist) {
				c.Must(os.WriteFile(path, makeDump(c), 0o600))
				t.Fatalf("%s was missing and has been made: commit it", path)
			}
			c.Must(err)
			load(c, dump)
			password := string(harness.Get[corev1.Secret](c, "shop").Data["password"])
			hasPassword := func() error {
				var secret corev1.Secret
				if err := c.Read("shop", &secret); err != nil || string(secret.Data["password"]) == password {
					return err
				}
				return errors.New("it has another")
			}

			began := time.Now()
			newer := c.Start(harness.Setup{Version: "9.0.0", Charts: charts(storedChart)})
			if history := c.ReconciledBy("shop", "9.0.0").Status.History; len(history) != 2 {
				t.Errorf("the history has become %+v", history)
			}
			c.Must(harness.None(slices.DeleteFunc(c.Requests(began), func(request cluster.AuditEvent) bool {
				return request.Name != "shop" || request.Group == v1alpha1.GroupVersion.Group
			})))
			newer.Stop()

			withoutChart := c.Start(harness.Setup{Version: "9.0.0"})
			c.Delete("shop", &corev1.Secret{})
			c.Eventually("the stored revision to bring the password back", hasPassword)
			withoutChart.Stop()

			c.Start(harness.Setup{Version: "9.0.0", Charts: charts(storedChart)})
			c.Edit("test", "shop", &v1alpha1.ChartRelease{}, "spec: {values: {tag: c}}")
			c.Ready("shop")
			c.Must(hasPassword())
			c.Uninstall("shop")
			c.Must(c.Absent("shop", &corev1.Secret{}))
		})
	}
}

// makeDump installs and upgrades a release, and returns it followed by its objects.
func makeDump(c *harness.Case) []byte {
	c.Run(storedChart)
	c.Deploy("shop", "chart: {name: shop}, values: {tag: a}")
	c.Deploy("shop", "chart: {name: shop}, values: {tag: b}")
	return []byte(c.Kubectl("get", "chartreleases,deployments,secrets", "--show-managed-fields", "-o", "yaml"))
}

// load makes a dump's objects as they were, but for the UIDs, which the server chooses.
func load(c *harness.Case, dump []byte) {
	var objects unstructured.UnstructuredList
	c.Must(yaml.Unmarshal(dump, &objects))
	var uids []string
	encode := func(content any) []byte {
		text, err := json.Marshal(content)
		c.Must(err)
		return []byte(strings.NewReplacer(uids...).Replace(string(text)))
	}
	for _, old := range objects.Items {
		made := &unstructured.Unstructured{}
		c.Must(made.UnmarshalJSON(encode(old.Object)))
		made.SetResourceVersion("")
		c.Must(c.Client.Create(c.T.Context(), made))
		managers := fmt.Appendf(nil, `{"metadata": {"managedFields": %s}}`, encode(old.GetManagedFields()))
		c.Must(c.Client.Patch(c.T.Context(), made, client.RawPatch(types.MergePatchType, managers)))
		uids = append(uids, string(old.GetUID()), string(made.GetUID()))
	}
	release := &objects.Items[0]
	status := fmt.Appendf(nil, `{"status": %s}`, encode(release.Object["status"]))
	c.Must(c.Client.Status().Patch(c.T.Context(), release, client.RawPatch(types.MergePatchType, status)))
	c.Kubectl("rollout", "status", "deployment/shop")
}
