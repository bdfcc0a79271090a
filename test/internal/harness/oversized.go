package harness

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
)

// AliasBomb is 70 KB of YAML that stands for 125 MiB.
var AliasBomb = "big: &big " + strings.Repeat("x", 64<<10) + "\ncopies: [" + strings.Repeat("*big,", 2000) + "]\n"

// Oversized is a small input that would take much memory.
type Oversized struct {
	// Objects are YAML documents that the release needs.
	Objects string
	// Spec is that of a release named after the input.
	Spec string
}

// OversizedInputs returns one of each kind, by name. Call stop once their repository is no longer needed.
func OversizedInputs() (inputs map[string]Oversized, stop func(), err error) {
	routes := http.NewServeMux()
	server := httptest.NewServer(routes)
	url := server.URL
	dense := "items: [" + strings.Repeat("{a},", 250_000) + "]\n"
	secret := func(name, more, key, content string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}%s, data: {%s: %s}}", name, more, key, base64.StdEncoding.EncodeToString([]byte(content)))
	}
	helmRecord := func(name, record string) Oversized {
		return Oversized{
			secret(name+", labels: {owner: helm, name: "+name+", status: deployed}", ", type: helm.sh/release.v1", "release", base64.StdEncoding.EncodeToString(gzipped(record))),
			"chart: {name: hello}, adopt: HelmRelease",
		}
	}
	values := func(name, content string) Oversized {
		return Oversized{secret(name, "", "values.yaml", content), "chart: {name: hello}, valuesFrom: [{kind: Secret, name: " + name + "}]"}
	}
	inputs = map[string]Oversized{
		"values-aliases": values("values-aliases", AliasBomb),
		"values-items":   values("values-items", dense),
		"values-tags":    values("values-tags", "%TAG !e! tag:"+strings.Repeat("x", 64<<10)+"\r---\ra: ["+strings.Repeat("!e!a 1,", 6000)+"]\r"),
		"helm-hook":      helmRecord("helm-hook", fmt.Sprintf(`{"hooks": [{"manifest": %q}]}`, AliasBomb+"--- x\n")),
		"kubeconfig":     {secret("kubeconfig", "", "kubeconfig", AliasBomb), "chart: {name: hello}, target: {kubeconfigSecretRef: {name: kubeconfig}}"},
		"helm-size":      helmRecord("helm-size", `{"manifest": "`+strings.Repeat("x", 100<<20)+`"}`),
		"helm-items":     helmRecord("helm-items", `{"config": {"a": [`+strings.Repeat("{},", 5_000_000)+`{}]}}`),
		"helm-aliases":   helmRecord("helm-aliases", fmt.Sprintf(`{"manifest": %q}`, AliasBomb)),
		"index-aliases":  {"", "chart: {name: app, repository: '" + url + "/aliases'}"},
		"index-endless":  {"", "chart: {name: app, repository: '" + url + "/endless'}"},
	}
	repository := &Repository{}
	for name, files := range map[string]map[string]string{
		"chart-values":   {"values.yaml": AliasBomb},
		"chart-items":    {"values.yaml": dense},
		"chart-metadata": {"Chart.yaml": "apiVersion: v2\nname: chart-metadata\nversion: 1.0.0\n" + AliasBomb},
		"chart-subchart": {"charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}", "charts/sub/values.yaml": "a: 1\n---\n" + AliasBomb},
		"chart-unpacked": {"a": strings.Repeat("x", 60<<20), "b": strings.Repeat("x", 60<<20)},
		"chart-output":   {"templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n" + AliasBomb},
	} {
		if err := repository.Publish(name, "1.0.0", ChartOf(name, "1.0.0", files)); err != nil {
			return nil, server.Close, err
		}
		inputs[name] = Oversized{Spec: "chart: {name: " + name + ", repository: '" + url + "'}"}
	}
	routes.Handle("/", repository)
	routes.HandleFunc("/aliases/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, AliasBomb) })
	routes.HandleFunc("/endless/", func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, AliasBomb)
		}
	})
	return inputs, server.Close, nil
}

func gzipped(text string) []byte {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, _ = io.WriteString(compressor, text) // A buffer takes every write.
	_ = compressor.Close()
	return packed.Bytes()
}
