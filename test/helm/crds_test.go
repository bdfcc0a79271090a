package helm

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

// kind is the kind Widget in an API group of one test's own.
type kind struct {
	c     *harness.Case
	group string
}

func kindOf(c *harness.Case) kind { return kind{c, c.Namespace + ".refit.test"} }

func (k kind) name() string { return "widgets." + k.group }

// crd defines the kind with integer fields. The last version is the stored one.
func (k kind) crd(metadata, fields string, versions ...string) string {
	var properties, served []string
	for field := range strings.FieldsSeq(fields) {
		properties = append(properties, field+": {type: integer}")
	}
	for i, version := range versions {
		served = append(served, fmt.Sprintf(
			"{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}",
			version, i == len(versions)-1, strings.Join(properties, ", ")))
	}
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s, %s}
spec:
  group: %s
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [%s]`, k.name(), metadata, k.group, strings.Join(served, ", "))
}

func (k kind) widget(version, metadata, spec string) string {
	return fmt.Sprintf("apiVersion: %s/%s\nkind: Widget\nmetadata: {name: one, %s}\nspec: { %s }", k.group, version, metadata, spec)
}

// spec returns the spec of the widget as JSON.
func (k kind) spec(version string) string {
	k.c.T.Helper()
	widget := k.c.Kubectl("get", "--raw", fmt.Sprintf("/apis/%s/%s/namespaces/%s/widgets/one", k.group, version, k.c.Namespace))
	_, spec, _ := strings.Cut(widget, `"spec":`)
	return strings.TrimSuffix(strings.TrimSpace(spec), "}")
}

func (k kind) live() *apiextensionsv1.CustomResourceDefinition {
	k.c.T.Helper()
	return harness.Get[apiextensionsv1.CustomResourceDefinition](k.c, k.name())
}

func (k kind) fields() int {
	k.c.T.Helper()
	return len(k.live().Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties)
}

func (k kind) remove() {
	k.c.T.Helper()
	k.c.Delete(k.name(), &apiextensionsv1.CustomResourceDefinition{})
	k.c.Eventually("the CRD to go", func() error { return k.c.Absent(k.name(), &apiextensionsv1.CustomResourceDefinition{}) })
}

func chartWithCRD(name, version, crd, template string) fs.FS {
	return harness.ChartOf(name, version, map[string]string{"crds/widget.yaml": crd, "templates/all.yaml": template})
}

func TestCRDsGoFirstAndOnlyForward(t *testing.T) {
	for _, directory := range []string{"crds", "templates"} {
		t.Run(directory, func(t *testing.T) {
			c := begin(t)
			k := kindOf(c)
			chart := func(version, crd, widget string) fs.FS {
				return harness.ChartOf("app", version, map[string]string{directory + "/z.yaml": crd, "templates/a.yaml": widget})
			}
			o := run(c,
				chart("1.0.0", k.crd("", "size", "v1"), k.widget("v1", "", "size: 1")),
				chart("2.0.0", k.crd("", "size weight", "v1"), k.widget("v1", "", "size: 1, weight: 2")),
				chart("3.0.0", "", settings))
			c.Deploy("app", app("1.0.0", ""))
			c.Deploy("app", app("2.0.0", ""))
			equal(c, "the object with a new field", k.spec("v1"), `{"size":1,"weight":2}`)
			equal(c, "the warnings", warnings(c), "")

			c.Deploy("app", app("1.0.0", ""))
			equal(c, "the fields after a downgrade", k.fields(), 2)
			c.Contains(warnings(c), k.name(), "newer")
			o.upgradeWritesNothing()

			c.Deploy("app", app("2.0.0", ""))
			c.Deploy("app", app("3.0.0", ""))
			c.Uninstall("app")
			equal(c, "the CRD's deletion", k.live().DeletionTimestamp, nil)
		})
	}
}

// Client-side apply cannot store a CRD above 256 KiB.
func TestLargeCRD(t *testing.T) {
	c := begin(t)
	k := kindOf(c)
	large := func(fields string) string {
		return strings.Replace(k.crd("", fields, "v1"), "type: object,", "type: object, description: "+strings.Repeat("x", 700<<10)+",", 1)
	}
	run(c, chartWithCRD("app", "1.0.0", large("a"), ""), chartWithCRD("app", "2.0.0", large("a b"), ""))
	c.Deploy("app", app("1.0.0", ""))
	c.Deploy("app", app("2.0.0", ""))
	equal(c, "the fields", k.fields(), 2)
	c.Uninstall("app")
	k.remove()
}

func TestStoredVersionIsNotDropped(t *testing.T) {
	c := begin(t)
	k := kindOf(c)
	run(c,
		chartWithCRD("app", "1.0.0", k.crd("", "size", "v1beta1"), join(settings, k.widget("v1beta1", "", "size: 1"))),
		chartWithCRD("app", "2.0.0", k.crd("", "size", "v1beta1", "v1"), join(settings, k.widget("v1beta1", "", "size: 1"))),
		chartWithCRD("app", "3.0.0", k.crd("", "size", "v1"), join(settings, k.widget("v1", "", "size: 3"))))
	c.Deploy("app", app("1.0.0", "a: 1"))
	c.Release("app", app("3.0.0", "a: 3"))
	c.Stalled("app", v1alpha1.ReasonObjectRefused, k.name(), "v1beta1", "storedVersions")
	equal(c, "the running release", data(c, "settings")["a"], "1")

	c.Deploy("app", app("2.0.0", "a: 2"))
	c.Kubectl("annotate", "widgets.v1beta1."+k.group, "one", "rewritten=true")
	c.Kubectl("patch", "crd", k.name(), "--subresource=status", "--type=merge", "-p", `{"status": {"storedVersions": ["v1"]}}`)
	c.Deploy("app", app("3.0.0", "a: 3"))
	equal(c, "the object at its new version", k.spec("v1"), `{"size":3}`)
	equal(c, "the objects made", created(c, "widgets"), []string{"one"})
}

func TestCRDOfOLMIsLeftToIt(t *testing.T) {
	c := begin(t)
	k := kindOf(c)
	c.Apply(k.crd(`labels: {olm.managed: "true"}`, "size", "v1"))
	run(c, chartWithCRD("app", "1.0.0", k.crd("", "size weight", "v1"), k.widget("v1", "", "size: 1")))
	c.Deploy("app", app("1.0.0", "", "adopt: Unowned"))
	equal(c, "the fields", k.fields(), 1)
	c.Contains(warnings(c), k.name(), "OLM")
}

func TestCRDOfAnotherRelease(t *testing.T) {
	c := begin(t)
	k := kindOf(c)
	run(c, chartWithCRD("other", "7.0.0", k.crd("", "size", "v1"), ""), chartWithCRD("app", "1.0.0", k.crd("", "size weight", "v1"), settings))
	c.Deploy("other", "chart: {name: other}")
	c.Deploy("app", app("1.0.0", "a: 1"))
	equal(c, "the fields", k.fields(), 1)
	c.Contains(warnings(c), k.name(), "ChartRelease "+c.Namespace+"/other")

	// The versions of two charts say nothing about which CRD is newer.
	c.Uninstall("other")
	c.Deploy("app", app("1.0.0", "a: 2"))
	equal(c, "the fields once the owner is gone", k.fields(), 2)
	c.Must(c.Read("settings", &corev1.ConfigMap{}))
}
