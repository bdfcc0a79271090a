package pack

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/refit-operator/refit/internal/pack/artifact"
)

const workload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: SELECTOR}}
  template:
    metadata: {labels: {app: SELECTOR}}
    spec:
      containers: [{name: web, image: {{ .Values.image | default "nginx" | quote }}}]
`

// vendor has a directory with charts, a config file and packed releases.
type vendor struct {
	*testing.T
	dir string
}

func newVendor(t *testing.T) vendor { return vendor{t, t.TempDir()} }

func (v vendor) write(name, content string) {
	path := filepath.Join(v.dir, name)
	succeeds(v.T, os.MkdirAll(filepath.Dir(path), 0o755))
	succeeds(v.T, os.WriteFile(path, []byte(content), 0o600))
}

func (v vendor) read(name string) string {
	return string(must(os.ReadFile(filepath.Join(v.dir, name))))
}

func (v vendor) chart(version, template string) {
	v.write("charts/"+version+"/Chart.yaml", "{apiVersion: v2, name: shop, version: "+version+"}")
	v.write("charts/"+version+"/templates/all.yaml", template)
}

// pack writes dist/VERSION. The config's fields are given in flow style, and win over the usual ones.
func (v vendor) pack(version, fields string, options Options) (string, error) {
	config := fmt.Sprintf("apiVersion: %s, version: %s, %s", configVersion, version, fields)
	for _, usual := range []string{"name: shop", "api: {group: example.com, kind: Shop}", "registry: registry.example/team"} {
		if name, _, _ := strings.Cut(usual, " "); !strings.HasPrefix(fields, name) {
			config += ", " + usual
		}
	}
	v.write("pack.yaml", "{"+config+"}")
	loaded, err := LoadConfig(filepath.Join(v.dir, "pack.yaml"))
	if err != nil {
		return "", err
	}
	if options.Output == "" {
		options.Output = v.release(version)
	}
	report, err := Pack(v.Context(), loaded, options)
	if err != nil {
		return "", err
	}
	return strings.Join(append(report.Lines(), report.Warnings...), "\n"), nil
}

func (v vendor) release(version string) string { return filepath.Join(v.dir, "dist", version) }

func (v vendor) after(version string) Options { return Options{Previous: v.release(version)} }

func (v vendor) contains(text string, parts ...string) {
	v.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			v.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func startRegistry(t *testing.T) string {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func standIn(t *testing.T, destination string) v1.Hash {
	image := artifact.Image{Files: artifact.Files{"file": {}}, Architectures: map[string]artifact.Files{"amd64": nil, "arm64": nil}, Configure: func(*v1.Config) {}}
	return must(image.Publish(t.Context(), destination))
}

func TestOutputIsReproducible(t *testing.T) {
	var trees []artifact.Files
	for range 2 {
		v := newVendor(t)
		standIn(t, artifact.LayoutPrefix+filepath.Join(v.dir, "base"))
		v.chart("1.0.0", workload+"---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {p: {{ randAlpha 9 }} }}")
		for range 2 { // The second replaces the first.
			must(v.pack("1.0.0", `charts: [charts], base: "oci:base"`, Options{Layout: true}))
		}
		trees = append(trees, must(artifact.ReadTree(os.DirFS(filepath.Join(v.dir, "dist")), "")))
	}
	if !reflect.DeepEqual(trees[0], trees[1]) {
		t.Error("two runs in different directories wrote different files")
	}
	for _, role := range []string{"operator", "bundle", "catalog"} {
		if _, found := trees[0]["1.0.0/images/"+role+"/index.json"]; !found {
			t.Errorf("there is no layout of the %s image", role)
		}
	}
}

func TestImagesArePinnedOnRequest(t *testing.T) {
	v, host := newVendor(t), startRegistry(t)
	web := standIn(t, host+"/web:1")
	standIn(t, host+"/refit:1")
	v.chart("1.0.0", workload)
	fields := fmt.Sprintf(`registry: "%[1]s", base: "%[1]s/refit:1", charts: [charts], examples: [{name: a, values: {image: "%[1]s/web:TAG"}}]`, host)

	_, err := v.pack("1.0.0", strings.Replace(fields, "TAG", "absent", 1), Options{Push: true, Pin: true})
	v.contains(fmt.Sprint(err), "web:absent")
	if _, err := artifact.Pin(t.Context(), host+"/shop:1.0.0"); err == nil {
		t.Error("a release that failed pushed its operator")
	}

	must(v.pack("1.0.0", strings.Replace(fields, "TAG", "1", 1), Options{Push: true, Pin: true}))
	operator, bundle := must(artifact.Pin(t.Context(), host+"/shop:1.0.0")), must(artifact.Pin(t.Context(), host+"/shop-bundle:1.0.0"))
	v.contains(v.read("dist/1.0.0/install.yaml"), operator)
	v.contains(v.read("dist/1.0.0/catalog/shop/bundles/shop.v1.0.0.yaml"), operator, bundle, host+"/web:1@"+web.String())
	must(artifact.Pin(t.Context(), host+"/shop-catalog:latest"))
	v.contains(v.read("dist/1.0.0/operator/watches.yaml"), "pinnedImages:", host+"/web:1: "+host+"/web:1@"+web.String())
}

func TestUpgradeIsForecastAndJoinsTheCatalog(t *testing.T) {
	const service = "---\n{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {type: LoadBalancer, loadBalancerClass: SELECTOR, ports: [{port: 80}]}}"
	v := newVendor(t)
	v.chart("1.0.0", strings.ReplaceAll(workload+service, "SELECTOR", "old"))
	v.chart("2.0.0", strings.ReplaceAll(workload+service, "SELECTOR", "new"))
	must(v.pack("1.0.0", "charts: [charts/1.0.0]", Options{}))
	v.contains(must(v.pack("1.1.0", "charts: [charts/2.0.0]", Options{})), "pack again with --previous")
	v.contains(must(v.pack("1.1.0", "charts: [charts/2.0.0]", v.after("1.0.0"))), "1.0.0 to 2.0.0", "recreates Deployment example", "spec.selector", "refuses Service front")
	v.contains(v.read("dist/1.1.0/catalog/shop/channels/stable.yaml"), "replaces: shop.v1.0.0", "skipRange: <1.1.0")
	v.contains(v.read("dist/1.1.0/bundle/manifests/shop.clusterserviceversion.yaml"), "image: docker.io/library/nginx:latest")
	v.contains(v.read("dist/1.1.0/operator/watches.yaml"), "chart: helm-charts/shop-2.0.0.tgz")
}

func TestRejections(t *testing.T) {
	v := newVendor(t)
	for version, schema := range map[string]string{"1.0.0": `{"type": "integer"}`, "1.1.0": `{"type": "integer"}`, "2.0.0": `{"type": "integer", "maximum": 3}`} {
		v.chart(version, workload)
		v.write("charts/"+version+"/values.schema.json", `{"properties": {"size": `+schema+`}}`)
	}
	v.write("other/Chart.yaml", "{apiVersion: v2, name: other, version: 1.0.0}")
	v.write("mine/notes", "")
	must(v.pack("1.0.0", "charts: [charts/1.0.0, charts/1.1.0]", Options{}))
	before, after := must(artifact.ReadTree(os.DirFS(filepath.Join(v.dir, "dist")), "")), v.after("1.0.0")

	for _, rejection := range []struct {
		version, fields string
		options         Options
		want            string
	}{
		{"1.1.0", "charts: [charts/1.1.0]", after, "the chart at 1.0.0, which resources may still run"},
		{"1.1.0", "charts: [charts/2.0.0], retired: [1.0.0, 1.1.0]", after, "spec.size: maximum of 3 added"},
		{"1.1.0", "api: {group: example.com, kind: Shop, version: v1}, charts: [charts]", after, "v1alpha1: version removed"},
		{"1.1.0", "api: {group: example.com, kind: Store}, charts: [charts]", after, "strands every existing resource"},
		{"1.1.0", "name: store, charts: [charts]", after, "not of store"},
		{"0.9.0", "charts: [charts]", after, "cannot follow 1.0.0"},
		{"1.1.0", "charts: [charts]", Options{Output: v.release("1.0.0")}, "give that directory as --previous"},
		{"1.1.0", "charts: [charts]", Options{Output: filepath.Join(v.dir, "mine")}, "is no packed release"},
		{"1.1.0", "charts: [charts]", Options{Previous: filepath.Join(v.dir, "mine")}, "a directory that refit pack wrote"},
		{"1.1.0", "charts: [charts, other]", Options{}, "the versions of one chart"},
		{"1.1.0", "charts: [mine]", Options{}, "no Chart.yaml"},
		{"1.1.0", "charts: [charts], examples: [{name: big, values: {size: 4}}]", Options{}, "example big with shop 2.0.0"},
		{"1.1.0", `charts: [charts], examples: [{name: new, versions: ">=2"}]`, Options{}, "no example suits shop 1.0.0"},
		{"1.1.0", "charts: [charts], chanels: [a]", Options{}, `unknown field "chanels"`},
		{"v1", "charts: [charts]", Options{}, `version is "v1"`},
		{"1.1.0", "api: {group: example, kind: shop}, charts: [charts]", Options{}, `api.kind is "shop"`},
		{"1.1.0", "registry: team, charts: [charts]", Options{}, `registry is "team"`},
		{"1.1.0", "charts: [charts], overrideValues: {image: $IMAGE}", Options{}, `overrideValues.image`},
		{"1.1.0", "charts: [charts], listing: {icon: absent.svg}", Options{}, "listing.icon"},
	} {
		_, err := v.pack(rejection.version, rejection.fields, rejection.options)
		v.contains(fmt.Sprint(err), rejection.want)
	}
	if now := must(artifact.ReadTree(os.DirFS(filepath.Join(v.dir, "dist")), "")); !reflect.DeepEqual(before, now) {
		t.Error("a rejected release changed files")
	}

	v.contains(must(v.pack("1.1.0", "charts: [charts/1.1.0, charts/2.0.0], retired: [1.0.0]", after)), "1.0.0 is retired")
	v.contains(v.read("dist/1.1.0/operator/watches.yaml"), "chart: helm-charts\n")
}

func TestFieldThatASchemaDropsStaysInTheCRD(t *testing.T) {
	v := newVendor(t)
	v.chart("1.0.0", workload)
	v.write("charts/1.0.0/values.schema.json", `{"properties": {"size": {"type": "integer"}, "mode": {"type": "string", "enum": ["a"]}}}`)
	v.chart("2.0.0", workload)
	v.write("charts/2.0.0/values.schema.json", `{"properties": {"mode": {"type": "string", "enum": ["b", "a"]}}}`)
	must(v.pack("1.0.0", "charts: [charts/1.0.0]", Options{}))
	must(v.pack("2.0.0", "charts: [charts/2.0.0]", v.after("1.0.0")))
	v.contains(v.read("dist/2.0.0/"+crdFile), "size:")
}
