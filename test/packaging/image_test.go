package packaging

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/kubelet"
)

// testImage pulls the image and runs the Deployment, so with no permissions but its ServiceAccount's.
func testImage(t *testing.T, c *cluster.Cluster) {
	refit(t)
	began, shop := time.Now(), env.CaseIn(t, "shop")
	kubectl(t, c, "-n", "refit-system", "patch", "deployment/refit", "--field-manager=kubectl", "-p", fmt.Sprintf(
		`{"spec":{"template":{"metadata":{"annotations":{"olm.targetNamespaces":"shop,refit-system"}},"spec":{"containers":[{"name":"refit","image":%q}]}}}}`,
		registry.Host+"/refit:"+harness.FirstVersion))
	expectServing(shop, registry.Follow(shop, "refit-system", "refit"), "refit")

	var examples []json.RawMessage
	check(t, json.Unmarshal([]byte(loadBundle(t).CSV.Annotations["alm-examples"]), &examples))
	kubectl(t, c, "label", "namespace", "shop", "pod-security.kubernetes.io/enforce=restricted")
	for _, example := range examples {
		shop.Apply(string(example))
	}

	// A handover in each of the three ways in which a release gets its permissions.
	shop.Kubectl("create", "serviceaccount", "deployer")
	shop.Kubectl("create", "rolebinding", "deployer", "--clusterrole=admin", "--serviceaccount=shop:deployer")
	trusted := &harness.Case{Env: env, T: t, Namespace: "refit-system", Patience: shop.Patience}
	for _, version := range []string{"1.0.0", "1.0.1"} {
		spec := "chart: {name: hello}, version: " + version
		shop.Release("as-edit", spec)
		shop.Release("as-account", spec+", serviceAccountName: deployer")
		trusted.Deploy("as-operator", spec)
		shop.Kubectl("wait", "--for=condition=Ready", "chartreleases", "--all", "--timeout=2m")
		shop.Ready("as-edit")
		shop.Ready("as-account")
	}
	shop.Kubectl("delete", "chartreleases", "--all", "--timeout=2m")
	trusted.Uninstall("as-operator")
	shop.Must(harness.None(rejected(shop, "refit-system", "refit", began)))
}

// rejected lists the requests that a ServiceAccount made with its own permissions, and lacked them for.
func rejected(c *harness.Case, namespace, account string, since time.Time) []cluster.AuditEvent {
	events, err := c.Audit(since)
	c.Must(err)
	return slices.DeleteFunc(slices.Clone(events), func(event cluster.AuditEvent) bool {
		return event.User != "system:serviceaccount:"+namespace+":"+account || event.Impersonated != "" || event.Code != http.StatusForbidden
	})
}

// expectServing checks the probes, and that only a holder of NAME-metrics-reader gets the metrics.
func expectServing(c *harness.Case, operator *kubelet.Operator, name string) {
	c.Kubectl("create", "serviceaccount", "scraper")
	c.Kubectl("create", "clusterrolebinding", c.Namespace+"-scraper", "--clusterrole="+name+"-metrics-reader", "--serviceaccount="+c.Namespace+":scraper")
	token := strings.TrimSpace(c.Kubectl("create", "token", "scraper"))
	for _, request := range []struct {
		scheme, port, path, token string
		want                      int
	}{
		{"http", "health", "/healthz", "", http.StatusOK},
		{"http", "health", "/readyz", "", http.StatusOK},
		{"https", "metrics", "/metrics", token, http.StatusOK},
		{"https", "metrics", "/metrics", "", http.StatusUnauthorized},
	} {
		c.Eventually(request.path, func() error {
			address := operator.Address(request.port)
			if address == "" {
				return fmt.Errorf("%s has not started", name)
			}
			return expectStatus(c.T, request.scheme+"://"+address+request.path, request.token, request.want)
		})
	}
}

func expectStatus(t *testing.T, url, token string, want int) error {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	// The operator signs its own metrics certificate.
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != want {
		return fmt.Errorf("%s answered %s, want %d", url, response.Status, want)
	}
	return nil
}
