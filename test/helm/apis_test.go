package helm

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

func has(api string) string { return fmt.Sprintf("(.Capabilities.APIVersions.Has %q)", api) }

func TestAPIThatAppearsAndGoes(t *testing.T) {
	c := begin(t)
	k := kindOf(c)
	install(c, "", when(has(k.group+"/v1/Widget"), k.widget("v1", "", "size: 1")),
		configMap("seen", `version: "{{ .Capabilities.KubeVersion.Version }}", widgets: "{{ `+has(k.group+"/v1")+` }}"`))
	server, err := discovery.NewDiscoveryClientForConfigOrDie(c.Config).ServerVersion()
	c.Must(err)
	equal(c, "the capabilities", data(c, "seen"), map[string]string{"version": server.GitVersion, "widgets": "false"})

	c.Apply(k.crd("", "size", "v1"))
	awaitRevision(c, 2)
	equal(c, "the object of the new kind", k.spec("v1"), `{"size":1}`)

	k.remove()
	awaitRevision(c, 3)
	equal(c, "the inventory", len(c.Ready("app").Status.Inventory), 1)
}

func TestKindThatIsNotServed(t *testing.T) {
	c := begin(t)
	k := kindOf(c)
	serve(c, settings, k.widget("v1", "", "size: 1"))
	c.Release("app", app("1.0.0", "a: 1"))
	c.Stalled("app", v1alpha1.ReasonKindNotServed, "Widget", k.group+"/v1")
	c.Must(c.Absent("settings", &corev1.ConfigMap{}))
	c.Apply(k.crd("", "size", "v1"))
	c.Ready("app")

	k.remove()
	c.Stalled("app", v1alpha1.ReasonKindNotServed, "Widget")
	c.Delete("settings", &corev1.ConfigMap{})
	awaitData(c, "settings", "a", "1")
	c.Uninstall("app")
}

// aggregatedAPI serves the discovery of a kind on loopback. It returns an
// APIService for it, and a function that cuts that off from the server.
func aggregatedAPI(c *harness.Case, group string) (apiService string, cutOff func()) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/apis/"+group+"/v1" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "%s/v1",
			"resources": [{"name": "gauges", "singularName": "gauge", "kind": "Gauge", "namespaced": true, "verbs": ["get"]}]}`, group)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	c.T.Cleanup(server.Close)
	_, port, err := net.SplitHostPort(server.Listener.Addr().String())
	c.Must(err)
	c.Apply("{apiVersion: v1, kind: Service, metadata: {name: api}, spec: {type: ExternalName, externalName: localhost}}")
	apiService = fmt.Sprintf(`apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.%[1]s}
spec: {group: %[1]s, version: v1, groupPriorityMinimum: 100, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: %[2]s, name: api, port: %[3]s}}`,
		group, c.Namespace, port)
	return apiService, func() { c.Apply(strings.Replace(apiService, "name: api,", "name: missing,", 1)) }
}

func awaitDiscovery(c *harness.Case, group string, wantDead bool) {
	c.T.Helper()
	c.Eventually("the discovery of "+group, func() error {
		_, _, err := discovery.NewDiscoveryClientForConfigOrDie(c.Config).ServerGroupsAndResources()
		return differs(err != nil && strings.Contains(err.Error(), group), wantDead)
	})
}

func TestDeadAggregatedAPI(t *testing.T) {
	c := begin(t)
	group := kindOf(c).group
	apiService, cutOff := aggregatedAPI(c, group)
	c.Apply(apiService)
	o := run(c, harness.Chart("other", "1.0.0", configMap("other", "")),
		harness.Chart("app", "1.0.0", join(settings, configMap("seen", `gauges: "{{ `+has(group+"/v1/Gauge")+` }}"`), when(has(group+"/v1/Gauge"), configMap("scraper", "")))))
	c.Deploy("app", app("1.0.0", "a: 1"))
	awaitData(c, "seen", "gauges", "true")
	c.Ready("app")

	cutOff()
	awaitDiscovery(c, group, true)
	o.upgradeWritesNothing()
	c.Deploy("app", app("1.0.0", "a: 2"))
	c.Deploy("other", "chart: {name: other}")
	c.Uninstall("other")
	c.Must(c.Read("scraper", &corev1.ConfigMap{}))

	c.Kubectl("delete", "apiservice", "v1."+group)
	c.Eventually("the pruning once the API is really gone", func() error { return c.Absent("scraper", &corev1.ConfigMap{}) })
}

func TestOwnObjectInDeadAggregatedAPI(t *testing.T) {
	c := begin(t)
	k := kindOf(c)
	c.Apply(k.crd("", "size", "v1"))
	install(c, "a: 1", settings, k.widget("v1", "", "size: 1"))
	inventory := c.Ready("app").Status.Inventory

	// The CRD stands in for the API's server, until its APIService leads nowhere.
	c.Kubectl("patch", "apiservice", "v1."+k.group, "--type=merge", "-p", fmt.Sprintf(
		`{"metadata": {"labels": null}, "spec": {"insecureSkipTLSVerify": true, "service": {"namespace": %q, "name": "missing"}}}`, c.Namespace))
	awaitDiscovery(c, k.group, true)
	c.Delete("settings", &corev1.ConfigMap{})
	awaitData(c, "settings", "a", "1")
	c.Stalled("app", v1alpha1.ReasonKindNotServed, "Widget", "does not answer")

	c.Kubectl("delete", "apiservice", "v1."+k.group)
	after := c.Ready("app").Status.Inventory
	equal(c, "the size of the inventory", len(after), len(inventory))
	isWidget := func(child v1alpha1.Child) bool { return child.Kind == "Widget" }
	equal(c, "the widget's record", after[slices.IndexFunc(after, isWidget)], inventory[slices.IndexFunc(inventory, isWidget)])
}

func TestChartThatProvidesAnAPIUnlessItExists(t *testing.T) {
	c := begin(t)
	group := kindOf(c).group
	apiService, _ := aggregatedAPI(c, group)
	o := install(c, "", settings, when("not "+has(group+"/v1"), apiService))
	awaitDiscovery(c, group, false)
	o.upgradeWritesNothing()
	for _, write := range c.ChildWrites(time.Time{}) {
		if write.Verb == "delete" && slices.Contains([]string{"apiservices", "configmaps"}, write.Resource) {
			t.Errorf("%s was pruned because the chart saw its own API", write.Name)
		}
	}
	c.Uninstall("app")
}
