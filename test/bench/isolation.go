package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/test/internal/harness"
)

const (
	// badReleases is how many there are of each kind, each in a namespace of its own.
	badReleases = 40
	editsFor    = 90 * time.Second
	editPause   = 250 * time.Millisecond
	settings    = `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, data: {setting: "{{ .Values.setting }}"}}`
)

// startConfined starts an operator that trusts no namespace, and whose catalog has the chart settings.
func (t *trial) startConfined() (running, error) {
	catalog := filepath.Join(t.dir, t.name)
	if err := os.CopyFS(catalog, harness.Chart("settings", oldChart, settings)); err != nil {
		return running{}, err
	}
	return t.start(launch{argv: []string{t.binaries[firstVersion], "run", "--charts-dir", catalog}})
}

// isolation times a tenant's edits from the moment that other tenants' bad releases exist.
func (t *trial) isolation(ctx context.Context) (measured result, err error) {
	oversized, stop, err := harness.OversizedInputs()
	defer stop()
	loops := &harness.Repository{}
	if err = errors.Join(err, loops.Publish("loop", oldChart, harness.Chart("loop", oldChart, "{{ range 1000000000000 }}{{ end }}"))); err != nil {
		return measured, err
	}
	repository := httptest.NewServer(loops)
	defer repository.Close()
	webhook, stopWebhook := harness.Webhook("hang", "bad: hanging", "operations: [CREATE], resources: [configmaps]", harness.Hang)
	defer stopWebhook()
	bad := map[string]harness.Oversized{
		"looping": {Spec: "chart: {name: loop, repository: '" + repository.URL + "'}"},
		"hanging": {Spec: "chart: {name: settings}"},
		"values":  oversized["values-aliases"],
		"chart":   oversized["chart-values"],
	}
	operator, err := t.startConfined()
	if err != nil {
		return measured, err
	}
	defer func() { _ = operator.Stop() }() // How it ends is not measured.
	err = t.forEachBad(bad, func(namespace, kind string) error {
		labels := map[string]string{"bad": kind}
		return errors.Join(t.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: labels}}), t.apply(ctx, namespace, bad[kind].Objects))
	})
	if err = errors.Join(err, t.apply(ctx, "", webhook)); err != nil {
		return measured, err
	}
	if measured.editsAlone, err = t.timeEdits(ctx, editsFor/10); err != nil {
		return measured, err
	}
	if err := t.forEachBad(bad, func(namespace, kind string) error { return t.applyRelease(ctx, namespace, kind, bad[kind].Spec) }); err != nil {
		return measured, err
	}
	measured.editsBeside, err = t.timeEdits(ctx, editsFor)
	return measured, err
}

func (t *trial) forEachBad(bad map[string]harness.Oversized, do func(namespace, kind string) error) error {
	kinds := slices.Sorted(maps.Keys(bad))
	return inParallel(len(kinds)*badReleases, func(i int) error {
		kind := kinds[i%len(kinds)]
		return do(fmt.Sprint(kind, "-", i), kind)
	})
}

// latency sums up how long edits took.
type latency struct {
	edits              int
	median, p95, worst time.Duration
}

func (l latency) String() string {
	return fmt.Sprintf("%d edits: median %.2f s, 95th percentile %.2f s, worst %.2f s", l.edits, l.median.Seconds(), l.p95.Seconds(), l.worst.Seconds())
}

// timeEdits edits a release again and again, and times each edit until its ConfigMap has the value.
func (t *trial) timeEdits(ctx context.Context, period time.Duration) (latency, error) {
	namespace, name := placeOf(0)
	changes, err := t.Client.Watch(ctx, &corev1.ConfigMapList{}, client.InNamespace(namespace))
	if err != nil {
		return latency{}, err
	}
	defer changes.Stop()
	var times []time.Duration
	for end := time.Now().Add(period); time.Now().Before(end); {
		began := time.Now()
		value := fmt.Sprint("at-", began.UnixNano())
		if err := t.applyRelease(ctx, namespace, name, "chart: {name: settings}, values: {setting: "+value+"}"); err != nil {
			return latency{}, err
		}
		for change := range changes.ResultChan() {
			if configMap, ok := change.Object.(*corev1.ConfigMap); ok && configMap.Data["setting"] == value {
				break
			}
		}
		times = append(times, time.Since(began))
		if err := pause(ctx, editPause); err != nil {
			return latency{}, err
		}
	}
	slices.Sort(times)
	return latency{len(times), times[len(times)/2], times[len(times)*95/100], times[len(times)-1]}, nil
}

// oversized gives each kind of oversized input to an operator of its own, and reports the one that took most memory.
func (t *trial) oversized(ctx context.Context) (measured result, err error) {
	inputs, stop, err := harness.OversizedInputs()
	defer stop()
	if err != nil {
		return measured, err
	}
	namespace, _ := placeOf(0)
	for name, input := range inputs {
		var rejection sample
		err := t.phase(ctx, launch{
			argv: []string{t.binaries[firstVersion], "run", "--shard-selector", "input=" + name},
			before: func() error {
				return errors.Join(t.apply(ctx, namespace, input.Objects), t.applyRelease(ctx, namespace, name+", labels: {input: "+name+"}", input.Spec))
			},
			goal: goal{v1alpha1.GroupVersion.WithResource("chartreleases"), func(release *unstructured.Unstructured) bool {
				return strings.Contains(string(object.StatusJSON(release)), v1alpha1.ReasonLimitExceeded)
			}},
		}, &rejection, nil)
		if err != nil {
			return measured, err
		}
		log.Printf("%s is rejected in %.1f s, with %d MiB", name, rejection.elapsed.Seconds(), rejection.peak/mebibyte)
		if rejection.peak > measured.install.peak {
			measured.install = rejection
		}
	}
	return measured, nil
}
