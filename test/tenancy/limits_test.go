package tenancy

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/sandbox"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/harness"
)

// isolating starts an operator that renders in worker processes, as `refit run` does.
func isolating(c *harness.Case, setup harness.Setup) {
	pool := sandbox.NewPool(2)
	c.T.Cleanup(pool.Close)
	setup.Untrusted, setup.Tune = true, func(o *operator.Options) { o.RenderUntrusted, o.Workers = pool.Render, 4 }
	c.Start(setup)
}

// archiveWith packs a chart with many files of zeros.
func archiveWith(c *harness.Case, files, size int) []byte {
	var packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	writer := tar.NewWriter(zipper)
	add := func(name string, content []byte) {
		c.Must(writer.WriteHeader(&tar.Header{Name: "app/" + name, Mode: 0o600, Size: int64(len(content))}))
		_, err := writer.Write(content)
		c.Must(err)
	}
	add("Chart.yaml", []byte("{apiVersion: v2, name: app, version: 1.0.0}"))
	zeros := make([]byte, size)
	for i := range files {
		add(strconv.Itoa(i), zeros)
	}
	c.Must(writer.Close())
	c.Must(zipper.Close())
	return packed.Bytes()
}

func TestEachLimitRejectsClearly(t *testing.T) {
	c := begin(t)
	began := time.Now()
	isolating(c, harness.Setup{})
	repository := c.Repository(map[string]string{
		"deep":     configMap("a", "a"),
		"rendered": `# {{ repeat 68000000 "x" }}`,
		"objects":  "{{ range until 5001 }}" + configMap("c{{ . }}", "a") + "{{ end }}",
		"memory":   `{{ $text := "x" }}{{ range until 64 }}{{ $text = print $text $text }}{{ end }}`,
	})
	repository.PublishArchive("archive", "1.0.0", make([]byte, 21<<20))
	repository.PublishArchive("unpacked", "1.0.0", archiveWith(c, 26, 4<<20))
	repository.PublishArchive("files", "1.0.0", archiveWith(c, 10_001, 1))
	url := serve(t, repository)
	hugeIndex := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", strconv.Itoa(65<<20)) }))

	for name, tt := range map[string]struct{ url, values, want string }{
		"archive":  {url, "", "20 MiB"},
		"unpacked": {url, "", "100 MiB"},
		"files":    {url, "", "10000 files"},
		"index":    {hugeIndex, "", "64 MiB"},
		"deep":     {url, "a: " + strings.Repeat("{a: ", 101) + "1" + strings.Repeat("}", 101), "100 levels"},
		"rendered": {url, "", "MiB"}, // Helm's copies of so much text may reach the memory limit first.
		"objects":  {url, "", "5000 objects"},
		"memory":   {url, "", "512 MiB"},
	} {
		c.Release(name, fmt.Sprintf("chart: {name: %s, repository: '%s'}, values: {%s}", name, tt.url, tt.values))
		c.Stalled(name, v1alpha1.ReasonLimitExceeded, tt.want)
	}
	wroteNothing(c, began)
}

func TestInputThatWouldExpandIsRejected(t *testing.T) {
	c := begin(t)
	inputs, stop, err := harness.OversizedInputs()
	t.Cleanup(stop)
	c.Must(err)
	began := time.Now()
	isolating(c, harness.Setup{})
	for name, input := range inputs {
		c.Apply(input.Objects)
		c.Release(name, input.Spec)
	}
	for name := range inputs {
		c.Stalled(name, v1alpha1.ReasonLimitExceeded)
	}
	wroteNothing(c, began)
}

func TestALookupIsBounded(t *testing.T) {
	c := begin(t)
	isolating(c, harness.Setup{Charts: charts(harness.Chart("app", "1.0.0", configMap("app", `n{{ len (lookup "v1" "Secret" .Release.Namespace "").items }}`)))})
	for i := range 13 {
		putSecret(c, fmt.Sprint("large-", i), map[string]string{"a": strings.Repeat("x", 1_000_000)})
	}
	c.Release("app", "chart: {name: app}")
	c.Stalled("app", v1alpha1.ReasonLimitExceeded, "Secret", "16 MiB")
}

func TestHangingWebhooksLeaveWorkersForOthers(t *testing.T) {
	c := begin(t)
	healthy := env.CaseIn(t, c.Namespace+"-healthy")
	var hanging, timedOut atomic.Int32
	c.Apply(c.Webhook("operations: [CREATE], resources: [configmaps]", func(w http.ResponseWriter, r *http.Request) {
		if hanging.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		began := time.Now()
		harness.Hang(w, r)
		if time.Since(began) > 25*time.Second {
			timedOut.Add(1)
		}
	}))
	c.Kubectl("patch", "validatingwebhookconfiguration", c.Namespace, "-p", `{"webhooks": [{"name": "gate.example.com", "timeoutSeconds": 30}]}`)
	c.AwaitWebhook(func() error { return c.TryApply("test", configMap(fmt.Sprint("probe-", time.Now().UnixNano()), "a")) })
	const workers = 2
	c.Start(harness.Setup{Untrusted: true, Charts: charts(harness.Chart("app", "1.0.0", configMap("{{ .Release.Name }}", "a"))), Tune: func(o *operator.Options) {
		o.Workers, o.WatchNamespaces = workers, []string{c.Namespace, healthy.Namespace}
	}})
	for i := range 4 * workers {
		c.Release(fmt.Sprint("hanging-", i), "chart: {name: app}")
	}
	c.Eventually("requests to hang", func() error {
		if hanging.Load() <= workers {
			return fmt.Errorf("%d do", hanging.Load())
		}
		return nil
	})
	healthy.Deploy("app", "chart: {name: app}")
	if timedOut.Load() > 0 {
		t.Error("the healthy release had to wait until a request timed out")
	}
}

const endless = "{{ range 1000000000000 }}{{ end }}"

func TestEndlessTemplatesCostOnlyTheirReleases(t *testing.T) {
	c := begin(t)
	isolating(c, harness.Setup{})
	url := serve(t, c.Repository(map[string]string{"loop": endless, "good": configMap("good", "a")}))
	const loops = 5 // More than there are workers.
	for i := range loops {
		c.Release(fmt.Sprint("loop-", i), "chart: {name: loop, repository: '"+url+"'}")
	}
	atLeast := func(count int, reason, part string) func() error {
		return func() error {
			var releases v1alpha1.ChartReleaseList
			c.List(&releases)
			others := func(release v1alpha1.ChartRelease) bool {
				ready := meta.FindStatusCondition(release.Status.Conditions, v1alpha1.ConditionReady)
				return ready == nil || ready.Reason != reason || !strings.Contains(ready.Message, part)
			}
			if found := len(slices.DeleteFunc(releases.Items, others)); found < count {
				return fmt.Errorf("%d releases have %s with %q", found, reason, part)
			}
			return nil
		}
	}
	c.Eventually("a loop to wait for its turn", atLeast(1, v1alpha1.ReasonProgressing, "slow to render"))
	c.Deploy("good", "chart: {name: good, repository: '"+url+"'}")
	if atLeast(loops-1, v1alpha1.ReasonLimitExceeded, "")() == nil {
		t.Error("the good release had to wait behind the loops")
	}
	if os.Getenv("REFIT_LONG") != "" { // Waiting for the limit keeps two cores busy.
		c.Eventually("a loop to be stopped", atLeast(1, v1alpha1.ReasonLimitExceeded, "took more than 30s"))
	}
}

func TestValuesCannotExhaustTheOperatorThroughACatalogChart(t *testing.T) {
	c := begin(t)
	isolating(c, harness.Setup{Charts: charts(harness.Chart("app", "1.0.0", configMap("app", "{{ tpl .Values.text . }}")))})
	// In the operator's own process this would render, at the cost of 600 MB.
	c.Release("app", `chart: {name: app}, values: {text: 'x{{ repeat 600000000 "x" | len }}'}`)
	c.Stalled("app", v1alpha1.ReasonLimitExceeded, "512 MiB")
	c.Deploy("app", "chart: {name: app}, values: {text: '{{ .Release.Name }}'}")
}

// It is not parallel: it would slow the others down.
func TestReleaseOfTwoThousandObjects(t *testing.T) {
	c := env.Case(t)
	c.Patience = 10 * time.Minute
	tenant(c, harness.Chart("many", "1.0.0", "{{ range until (int .Values.count) }}"+configMap("{{ $.Values.prefix }}-{{ . }}", "a")+"{{ end }}"))
	count := func() int {
		var children corev1.ConfigMapList
		c.List(&children, client.HasLabels{v1alpha1.LabelOrigin})
		return len(children.Items)
	}
	release := c.Deploy("many", "chart: {name: many}, values: {count: 2000, prefix: child}")
	status, err := json.Marshal(release.Status)
	c.Must(err)
	if count() != 2000 || len(status) > 512<<10 {
		t.Errorf("%d objects exist, and the status has %d bytes", count(), len(status))
	}

	c.Delete("child-1234", &corev1.ConfigMap{})
	c.Eventually("the repair", hasValue(c, "child-1234", "a"))

	c.Release("many", "chart: {name: many}, values: {count: 200, prefix: INVALID}")
	for _, condition := range c.Stalled("many", v1alpha1.ReasonObjectRefused, "and 195 more").Status.Conditions {
		if len(condition.Message) > 4100 {
			t.Errorf("%s has a message of %d bytes", condition.Type, len(condition.Message))
		}
	}
	c.Uninstall("many")
	if left := count(); left > 0 {
		t.Errorf("%d objects are left", left)
	}
}
