package helmoperator

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/watches"
)

func read(watch watches.Watch, annotations map[string]string) (release.Release, error) {
	r := release.Release{Annotations: annotations}
	err := Read(watch, &unstructured.Unstructured{}, &r)
	return r, err
}

func TestBadOptionsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"adopt: Unowned":                    `unknown field "adopt"`,
		"serviceAccountName: admin":         `unknown field "serviceAccountName"`,
		"onFailure: rollback":               "write Stall or Rollback",
		"recreate: {policy: Always}":        "write Safe or Never",
		"recreate: {allow: [{kind: Job}]}":  "a kind and a name",
		"drift: {policy: Ignore}":           "write Repair or Report",
		"drift: {ignore: [{paths: [a.b]}]}": "such as /spec/replicas",
		"timeout: soon":                     `invalid duration "soon"`,
	} {
		if _, err := read(watches.Watch{}, map[string]string{watches.AnnotationOptions: text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestVersionAnnotationsMustAgree(t *testing.T) {
	for want, annotations := range map[string]map[string]string{
		"cannot be set": {watches.AnnotationManagement: "Automatic", watches.AnnotationVersion: "1.0.0"},
		"needs":         {watches.AnnotationVersionRange: "^1"},
	} {
		if release, _ := read(watches.Watch{}, annotations); release.Packaged.Invalid == nil || !strings.Contains(release.Packaged.Invalid.Error(), want) {
			t.Errorf("%v: got %v", annotations, release.Packaged.Invalid)
		}
		if release, _ := read(watches.Watch{Charts: watches.Charts{Only: "2.0.0"}}, annotations); release.Packaged.Invalid != nil || release.Spec.Version != "2.0.0" {
			t.Errorf("%v: a watch of one chart has %q and %v", annotations, release.Spec.Version, release.Packaged.Invalid)
		}
	}
}

func TestOnlyAWatchThatNeedsAPeriodHasOne(t *testing.T) {
	for _, c := range []struct {
		watch watches.Watch
		want  time.Duration
	}{
		{watches.Watch{Period: time.Hour}, 0},
		{watches.Watch{Period: time.Hour, Periodic: true}, time.Second},
		{watches.Watch{Period: time.Hour, Rerender: true}, time.Second},
	} {
		if release, _ := read(c.watch, map[string]string{annotationPeriod: "1s"}); release.Packaged.Period != c.want {
			t.Errorf("%+v: got %s", c.watch, release.Packaged.Period)
		}
	}
}

func TestNamesStayTextInTheManifest(t *testing.T) {
	for _, name := range []string{"web", "no", "null", "1e3", "007", "system:a: b", "a\n---\nb", `"`, "#"} {
		var got struct{ Metadata map[string]any }
		text := outline([]v1alpha1.Child{{ObjectReference: v1alpha1.ObjectReference{APIVersion: "v1", Kind: "Role", Name: name}}})
		if err := yaml.Unmarshal([]byte(text), &got); err != nil || got.Metadata["name"] != name {
			t.Errorf("%q: got %v and %v from %s", name, got, err, text)
		}
	}
}

func TestNoRemedyNamesAFieldOfChartRelease(t *testing.T) {
	for kind := fault.GiveConsent; kind <= fault.ProvideSecret; kind++ {
		if sentence := word(fault.Remedy{Kind: kind}); sentence == "" || strings.Contains(sentence, "spec.") || strings.Contains(sentence, "adopt:") {
			t.Errorf("remedy %d is %q", kind, sentence)
		}
	}
	if got, want := word(fault.Remedy{Kind: fault.Orphan}), "deletionPolicy: Orphan (in the annotation refit.dev/options)"; !strings.Contains(got, want) {
		t.Errorf("got %q, want it to contain %q", got, want)
	}
}
