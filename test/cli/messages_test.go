package cli

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/helmlib"
)

func TestDirectoriesAreReadOrReported(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"top.yaml":               {Data: []byte(release("top", "chart: {name: hello}"))},
		"team/a/deep.yml":        {Data: []byte(release("deep", "chart: {name: hello}"))},
		"team/vendor.yaml":       {Data: []byte("{apiVersion: acme.example/v1, kind: Web, metadata: {name: web}}")},
		"chart/templates/a.yaml": {Data: []byte("{{ range . }}: [")},
	}); err != nil {
		t.Fatal(err)
	}
	standalone(t, "", "render", "-f", dir).exits(0).says("name: top", "subdirectories are skipped", filepath.Join(dir, "team"), "-R").omits("name: deep")
	standalone(t, "", "render", "-R", "-f", dir).exits(0).says("name: top", "name: deep", "a.yaml is skipped", "Web.acme.example")
}

func TestVersionsAndTimeoutsAreExplained(t *testing.T) {
	c := begin(t)
	for spec, want := range map[string]string{
		"version: '1.0'": "selects 1.0.0, where Helm would select 1.0.1",
		"version: 1.x":   "write it as versionRange",
		"timeout: 600":   "lacks a unit",
		"timeout: '600'": "lacks a unit",
	} {
		standalone(t, release("web", "chart: {name: hello}, "+spec), "render", "-f", "-").says(want)
	}
	c.Run()
	const idle = "chart: {name: hello}, values: {replicaCount: 0}, "
	c.Contains(fmt.Sprint(c.Deploy("web", idle+"version: '1.0'").Status.Warnings), "Helm would select 1.0.1")
	if warnings := c.Deploy("web", idle+"version: 1.0.0").Status.Warnings; len(warnings) > 0 {
		t.Errorf("the warning stays: %v", warnings)
	}
	c.Deploy("web", idle+"management: Automatic, versionRange: '<1.0.0'")
	c.Condition("web", v1alpha1.ConditionUpToDate, v1alpha1.ReasonOutsideVersionRange, "1.0.0 runs", "<1.0.0")
	refit(c, "", "plan", "web").says("outside the versionRange")
}

func TestSecretValuesInNamesAndNotesAreMasked(t *testing.T) {
	c := begin(t)
	chart := harness.ChartOf("named", "1.0.0", map[string]string{
		"templates/all.yaml":  `{apiVersion: v1, kind: ConfigMap, metadata: {name: "for-{{ .Values.customer }}"}}`,
		"templates/NOTES.txt": `Log in with {{ (lookup "v1" "Secret" .Release.Namespace "other").data.password | b64dec }}.`,
	})
	c.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: values}, stringData: {values.yaml: "customer: hush-corp"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: other}, stringData: {password: looked-up-password}}`)
	const spec = "chart: {name: named}, valuesFrom: [{kind: Secret, name: values}]"
	for _, format := range [][]string{nil, {"-o", "json"}} {
		refit(c, release("app", spec), append([]string{"plan", "-f", "-", "--charts-dir", folderOf(t, chart)}, format...)...).exits(1).says("for-***").omits("hush-corp")
	}
	c.Run(chart)
	c.Deploy("app", spec)
	refit(c, "", "status", "app").exits(0).says("for-***", "Log in with ***").omits("hush-corp", "looked-up-password")
}

func TestSummaryAndFoldedCRDs(t *testing.T) {
	c := begin(t)
	version := func(number string) fs.FS {
		return harness.Chart("schemas", number, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.`+c.Namespace+`.example},
  spec: {group: `+c.Namespace+`.example, scope: Namespaced, names: {kind: Thing, plural: things},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, description: text-`+number+`}}}]}}`)
	}
	c.Run(version("1.0.0"))
	c.Deploy("app", "chart: {name: schemas}")
	args := []string{"plan", "app", "--version", "2.0.0", "--charts-dir", folderOf(t, version("2.0.0"))}
	refit(c, "", args...).exits(1).says("2 changed fields").omits("text-2.0.0")
	refit(c, "", append(args, "--diff")...).exits(1).says("text-2.0.0")
	refit(c, "", append(args, "--summary")...).exits(1).says("1 to update").omits("CustomResourceDefinition")
}

func TestRBACGuessesNamespacedAndLearnsFromOtherReleases(t *testing.T) {
	t.Parallel()
	charts := folderOf(t,
		harness.Chart("user", "1.0.0", "{apiVersion: db.example/v1, kind: ClusterBackup, metadata: {name: a}}"),
		harness.Chart("definer", "1.0.0", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: backupsofall.db.example},
  spec: {group: db.example, scope: Cluster, names: {kind: ClusterBackup, plural: backupsofall}, versions: [{name: v1}]}}`))
	user := release("user", "chart: {name: user}")
	standalone(t, user, "rbac", "-f", "-", "--charts-dir", charts).exits(0).says("namespaced resource clusterbackups").omits("kind: ClusterRole")
	standalone(t, user+"---\n"+release("definer", "chart: {name: definer}"), "rbac", "-f", "-", "--charts-dir", charts).exits(0).says("- backupsofall\n").omits("assumed")
}

func TestRBACCoversWhatAnAdoptionPrunes(t *testing.T) {
	c := begin(t)
	helmlib.New(c, c, true).Install(harness.Chart("app", "1.0.0", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: old}}"), "")
	args := []string{"rbac", "-f", "-", "--charts-dir", folderOf(t, harness.Chart("app", "2.0.0", "{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}"))}
	adopting := release("app", "chart: {name: app}, version: 2.0.0, adopt: HelmRelease")
	refit(c, adopting, args...).exits(0).says("- serviceaccounts")
	refit(c, adopting, append(args, "--offline")...).exits(0).says("may have to prune")
}
