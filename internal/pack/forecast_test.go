package pack

import (
	"strings"
	"testing"
)

func TestAChangedOverrideIsForecast(t *testing.T) {
	v := newVendor(t)
	v.chart("1.0.0", strings.ReplaceAll(workload, "SELECTOR", "{{ .Values.app }} "))
	must(v.pack("1.0.0", "charts: [charts], overrideValues: {app: old}", Options{}))
	report := must(v.pack("1.1.0", "charts: [charts], overrideValues: {app: new}", Options{Previous: v.release("1.0.0")}))
	v.contains(report, "recreates Deployment example for spec.selector")
}

func TestBetweenOneChartVersionAndSeveral(t *testing.T) {
	v := newVendor(t)
	v.chart("1.0.0", workload)
	v.chart("2.0.0", workload)
	must(v.pack("1.0.0", "charts: [charts/1.0.0]", Options{}))
	v.contains(must(v.pack("1.1.0", "charts: [charts]", Options{Previous: v.release("1.0.0")})), "no longer follow")
	report := must(v.pack("1.2.0", "charts: [charts/2.0.0], retired: [1.0.0]", Options{Previous: v.release("1.1.0")}))
	v.contains(report, "resources that run 1.0.0 move to 2.0.0")
	if strings.Contains(report, "keep running") {
		t.Errorf("the report says that they stay:\n%s", report)
	}
}

func TestAnExamplesIntegersStayIntegers(t *testing.T) {
	v := newVendor(t)
	v.chart("1.0.0", strings.Replace(workload, `.Values.image | default "nginx"`, `print "example.com/web:" .Values.build`, 1))
	must(v.pack("1.0.0", "charts: [charts], examples: [{name: a, values: {build: 20240101}}]", Options{}))
	v.contains(v.read("dist/1.0.0/bundle/manifests/shop.clusterserviceversion.yaml"), "image: example.com/web:20240101")
}
