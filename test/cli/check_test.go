package cli

import (
	"encoding/csv"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/refit-operator/refit/internal/analysis/check"
	"github.com/refit-operator/refit/test/internal/harness"
)

func hello(version string) string { return harness.Root("manifests", "charts", "hello", version) }

func TestCheck(t *testing.T) {
	t.Parallel()
	standalone(t, "", "check", hello("1.0.0"), hello("1.0.1")).exits(1).golden("check.txt")
	standalone(t, "", "check", shop+"/shop-1.0.0", shop+"/shop-2.0.0", "-o", "json").exits(1).golden("check.json")
	standalone(t, "", "check", hello("1.0.1"), hello("1.1.0"), "--strict").exits(0).says("No immutable field changes.")
	standalone(t, "", "check", hello("1.0.0"), hello("1.0.0")).exits(0).golden("check-warnings.txt")
	standalone(t, "", "check", hello("1.0.0"), hello("1.0.0"), "--strict").exits(1)
	standalone(t, "replicaCount: many", "check", hello("1.0.0"), hello("1.0.1"), "-f", "-").exits(2).says("replicaCount")
	standalone(t, "", "check", hello("1.0.0"), hello("1.0.1"), "--set", "replicaCount=many").exits(2).says("replicaCount")
	standalone(t, "", "check", hello("1.0.0"), "nosuch.tgz").exits(2).says("nosuch.tgz")
}

func TestCheckAcceptsAKnownChange(t *testing.T) {
	t.Parallel()
	accepting := func(entry string) result {
		return standalone(t, "", "check", hello("1.0.0"), hello("1.0.1"), "--accept", entry)
	}
	accepting("Deployment/rel").exits(0).says("It is accepted", "Each is accepted")
	accepting("deployment/rel:spec.selector").exits(0)
	accepting("Deployment/rel:spec.other").exits(1).says("matches no change")
}

func TestCheckReadsRepositories(t *testing.T) {
	t.Parallel()
	var served harness.Repository
	const template = `{apiVersion: v1, kind: Secret, metadata: {name: app}, type: "{{ .Chart.Version }}"}`
	if err := served.Publish("my-app", "1.0.0", harness.Chart("my-app", "1.0.0", template)); err != nil {
		t.Fatal(err)
	}
	repository := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, password, _ := request.BasicAuth(); password != "hush" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		served.ServeHTTP(w, request)
	}))
	defer repository.Close()
	private, next := strings.Replace(repository.URL, "://", "://me:hush@", 1), filepath.Join(folderOf(t, harness.Chart("my-app", "2.0.0", template)), "0", "my-app")
	standalone(t, "", "check", private+"/my-app:1.0.0", next).exits(1).says("my-app 1.0.0 -> 2.0.0")
	standalone(t, "", "check", strings.Replace(private, "hush", "a/hush", 1)+"/my-app:1.0.0", next).exits(2).says("escape").omits("hush")
	standalone(t, "", "check", private+"/my-app:9.0.0?token=hush", next).exits(2).says("9.0.0").omits("hush")
	standalone(t, "", "check", private+"/my-app", next).exits(2).says("and its version").omits("hush")
}

func TestCheckKnowsKindsThatNeedConsent(t *testing.T) {
	t.Parallel()
	claim := func(class string) string {
		chart := harness.Chart("disk", "1.0.0", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: "+class+"}}")
		return filepath.Join(folderOf(t, chart), "0", "disk")
	}
	standalone(t, "", "check", claim("slow"), claim("fast")).exits(1).says("spec.storageClassName", "only with consent, as it holds data")
}

func TestCheckTellsWhatChangesOnlyAsAnInstall(t *testing.T) {
	t.Parallel()
	job := func(image string) string {
		template := "{{ if .Release.IsInstall }}{apiVersion: batch/v1, kind: Job, metadata: {name: init}, spec: {template: {spec: {containers: [{image: " + image + "}]}}}}{{ end }}"
		return filepath.Join(folderOf(t, harness.Chart("job", "1.0.0", template)), "0", "job")
	}
	standalone(t, "", "check", job("a"), job("b")).exits(1).says("spec.template", "only where each version is rendered as an install")
}

// pair is an old and a new version of a third-party chart, and the immutable fields that change between them.
type pair struct {
	name, dir, values string
	versions, changes []string
}

func chartPairs(t *testing.T) (pairs []*pair) {
	t.Helper()
	root := os.Getenv("CHARTS")
	if root == "" {
		t.Skip("CHARTS does not name a directory of third-party charts")
	}
	index, err := os.ReadFile(filepath.Join(root, "index.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	reader := csv.NewReader(strings.NewReader(string(index)))
	reader.Comma = '\t'
	rows, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		if len(pairs) == 0 || pairs[len(pairs)-1].name != row[0] {
			pairs = append(pairs, &pair{name: row[0], dir: filepath.Join(root, row[0])})
		}
		p := pairs[len(pairs)-1]
		p.versions = append(p.versions, row[1])
		if _, err := os.Stat(filepath.Join(p.dir, "values.yaml")); err == nil {
			p.values = filepath.Join(p.dir, "values.yaml")
		}
		for change := range strings.SplitSeq(row[slices.Index(rows[0], "immutable_change")], "; ") {
			if change, _, _ = strings.Cut(change, " ("); change != "-" {
				p.changes = append(p.changes, change)
			}
		}
	}
	return pairs
}

func TestCheckFindsJustTheChangesOfRealCharts(t *testing.T) {
	t.Parallel()
	for _, p := range chartPairs(t) {
		t.Run(p.name, func(t *testing.T) {
			args := []string{"check", "-n", "test", "-o", "json"}
			for _, version := range p.versions {
				args = append(args, filepath.Join(p.dir, p.name+"-"+version+".tgz"))
			}
			if p.values != "" {
				args = append(args, "-f", p.values)
			}
			var found []string
			for _, change := range decode[check.Report](standalone(t, "", args...)).Changes {
				for _, field := range change.Fields {
					found = append(found, change.Kind+"/"+change.Name+" "+field.Field)
				}
			}
			if slices.Sort(found); !slices.Equal(found, slices.Sorted(slices.Values(p.changes))) {
				t.Errorf("found %q, and the index has %q", found, p.changes)
			}
		})
	}
}
