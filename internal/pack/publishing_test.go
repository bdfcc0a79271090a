package pack

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/refit-operator/refit/internal/analysis/offline"
)

func TestABundleHasWhatOpenShiftAsksFor(t *testing.T) {
	v := newVendor(t)
	v.chart("1.0.0", workload)
	v.contains(must(v.pack("1.0.0", "charts: [charts], minKubeVersion: 1.31.2, openshift: {features: {csi: true}}, listing: {createdAt: 2026-01-31T00:00:00Z}", Options{})), "listing.icon, listing.links, listing.maintainers")
	v.contains(v.read("dist/1.0.0/bundle/metadata/annotations.yaml"), "com.redhat.openshift.versions: v4.19")
	v.contains(v.read("dist/1.0.0/bundle/manifests/shop.clusterserviceversion.yaml"), `openshift.io/csi: "true"`, `openshift.io/disconnected: "false"`, `createdAt: "2026-01-31T00:00:00Z"`)
	_, err := v.pack("1.0.0", "charts: [charts], listing: {createdAt: 2026-01-31}", Options{})
	v.contains(fmt.Sprint(err), "listing.createdAt", "such as 2026-01-31T00:00:00Z")
	for fields, says := range map[string]string{"versions: v4.16": "begin no earlier", "versions: v4.20-v4.18": "of the form", "versions: '4.17'": "of the form v4.17", "features: {fips: true}": "fips-compliant"} {
		_, err := v.pack("1.0.0", "charts: [charts], openshift: {"+fields+"}", Options{})
		v.contains(fmt.Sprint(err), says)
	}
}

func TestNamesThatLendPowerAreKept(t *testing.T) {
	for scc, isKept := range map[string]bool{"example-fixed": true, "{{ trunc 3 .Release.Name }}-scc": false} {
		v := newVendor(t)
		v.chart("1.0.0", `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: app},
  rules: [{apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: ["`+scc+`"], verbs: [use]}]}
---
{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: app}}`)
		report := must(v.pack("1.0.0", "charts: [charts]", Options{}))
		needed := must(readRecord(v.release("1.0.0"))).Needs.Namespaced
		usesAny, _ := validation.Covers(needed, []rbacv1.PolicyRule{rule("security.openshift.io", "securitycontextconstraints", "use")})
		setsHosts, _ := validation.Covers(needed, []rbacv1.PolicyRule{rule("route.openshift.io", "routes/custom-host", "create", "update")})
		if usesAny == isKept || strings.Contains(report, "on all of them") == isKept || !setsHosts {
			t.Errorf("for %s it needs %v, and says: %s", scc, needed, report)
		}
	}
}

func TestABuildMayUseItsStrategy(t *testing.T) {
	for strategy, subresource := range map[string]string{
		"type: Source": "source", "customStrategy: {}": "custom", "jenkinsPipelineStrategy: {}": "jenkinspipeline",
		"type: Clone": "docker", "dockerStrategy: null, sourceStrategy: {}": "source", "dockerStrategy: {}, customStrategy: {}": "docker",
		"dockerStrategy: {imageOptimizationPolicy: None}": "docker", "dockerStrategy: {imageOptimizationPolicy: SkipLayers}": "optimizeddocker",
	} {
		v := newVendor(t)
		v.chart("1.0.0", "{apiVersion: build.openshift.io/v1, kind: BuildConfig, metadata: {name: app}, spec: {strategy: {"+strategy+"}}}")
		must(v.pack("1.0.0", "charts: [charts]", Options{}))
		needed := must(readRecord(v.release("1.0.0"))).Needs.Namespaced
		if mayUse, _ := validation.Covers(needed, []rbacv1.PolicyRule{rule("build.openshift.io", "builds/"+subresource, "create")}); !mayUse {
			t.Errorf("for %s it needs %v", strategy, needed)
		}
	}
}

func TestWhatOLMv1WouldRejectIsNamed(t *testing.T) {
	const first = `{"properties": {"size": {"type": "integer", "minimum": 1}, "mode": {"type": "string", "enum": ["a"]}, "host": {"type": "string", "pattern": "^a"},
  "users": {"type": "object", "additionalProperties": {"type": "object", "properties": {"uid": {"type": "integer"}}}}}}`
	for _, c := range []struct{ from, to, says string }{
		{`"minimum": 1`, `"description": "How many."`, ""},
		{`["a"]`, `["a", "b"]`, ""},
		{`{"size"`, `{"new": {"type": "string"}, "size"`, ""},
		{`"integer", "minimum": 1`, `["integer", "string"]`, "spec.size changes its type"},
		{`, "enum": ["a"]`, "", "spec.mode drops its enum"},
		{`, "pattern": "^a"`, "", "spec.host changes or drops its pattern"},
		{`{"uid"`, `{"gid": {"type": "integer"}, "uid"`, "spec.users is a map"},
	} {
		v := newVendor(t)
		v.chart("1.0.0", workload)
		v.write("charts/1.0.0/values.schema.json", first)
		must(v.pack("1.0.0", "charts: [charts]", Options{}))
		must(v.pack("1.0.1", "api: {group: example.com, kind: Shop, openSchema: true}, charts: [charts]", v.after("1.0.0")))
		v.write("charts/1.0.0/values.schema.json", strings.Replace(first, c.from, c.to, 1))
		typed := must(v.pack("2.0.0", "charts: [charts]", v.after("1.0.0")))
		open := must(v.pack("2.0.1", "api: {group: example.com, kind: Shop, openSchema: true}, charts: [charts]", v.after("1.0.1")))
		if !strings.Contains(typed, c.says) || strings.Contains(typed, "OLM v1") != (c.says != "") || strings.Contains(open, "OLM v1") {
			t.Errorf("%+v: it says %q, and with an open schema %q", c, typed, open)
		}
	}
}

func TestAChartComesFromARegistry(t *testing.T) {
	v, host := newVendor(t), startRegistry(t)
	v.chart("1.0.0", workload)
	archive := must(offline.LoadChart(filepath.Join(v.dir, "charts", "1.0.0"))).Archive()
	chart := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), "application/vnd.cncf.helm.config.v1+json")
	chart = must(mutate.AppendLayers(chart, static.NewLayer(archive, "application/vnd.cncf.helm.chart.content.v1.tar+gzip")))
	succeeds(t, remote.Write(must(name.ParseReference(host+"/team/shop:1.0.0")), chart))
	must(v.pack("1.0.0", "charts: ['oci://"+host+"/team/shop:1.0.0']", Options{}))
	if v.read("dist/1.0.0/"+homeDir+"/helm-charts/shop-1.0.0.tgz") != string(archive) {
		t.Error("the packed chart is not the registry's")
	}
}
