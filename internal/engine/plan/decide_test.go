package plan

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

var owner = object.Owner{Group: "refit.dev", Kind: "ChartRelease", Namespace: "team", Name: "app"}

const (
	configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: team}}"
	pvc       = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: team}}"
	namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: team}}"
	job       = "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, namespace: team}, spec: {ttlSecondsAfterFinished: 1}}"
	crd       = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}}"
	widget    = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: one, namespace: team}}"
)

func newGoal() *Goal {
	return &Goal{Owner: owner, Spec: &v1alpha1.ChartReleaseSpec{}, Namespace: "team", ChartVersion: "1.0.0", Inventory: Inventory{}}
}

// A fact adds to an observation of an object that was read and does not exist, or to the goal.
type fact func(*Goal, *Observation)

func observe(t *testing.T, goal *Goal, text string, facts ...fact) *Observation {
	t.Helper()
	content := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &content.Object); err != nil {
		t.Fatal(err)
	}
	obj, err := manifest.Encode("app/templates/all.yaml", content)
	if err != nil {
		t.Fatal(err)
	}
	resource := obj.Ref.GVK().GroupVersion().WithResource(strings.ToLower(obj.Ref.Kind) + "s")
	o := &Observation{Object: obj, Resource: &kube.Resource{GroupVersionResource: resource}, Read: true}
	o.Intent, err = goal.IntentOf(obj)
	if err != nil {
		t.Fatal(err)
	}
	for _, add := range facts {
		add(goal, o)
	}
	return o
}

func exists(_ *Goal, o *Observation) {
	o.Live = o.Intent.DeepCopy()
	o.Summary = kube.Summarize(o.Live)
}

func changed(_ *Goal, o *Observation) { o.Summary.Intent = "earlier" }

func foreign(_ *Goal, o *Observation) {
	o.Live.SetLabels(nil)
	o.Live.SetAnnotations(nil)
	o.Summary = kube.Summarize(o.Live)
}

func terminating(_ *Goal, o *Observation) { o.Live.SetDeletionTimestamp(new(metav1.Now())) }

func unserved(_ *Goal, o *Observation) { o.Resource, o.Unserved = nil, NotServed(o.Object) }

func afterHooks(g *Goal, _ *Observation) { g.AfterHooks = true }

func immutableChange(_ *Goal, o *Observation) {
	o.DryRun.Recreation = &Recreation{Changes: []immutable.Change{{Field: "spec.some"}}, Successor: o.Intent}
}

func consent(g *Goal, o *Observation) {
	g.Spec.Recreate.Allow = append(g.Spec.Recreate.Allow, v1alpha1.Consent{Kind: o.Ref.Kind, Name: o.Ref.Name})
}

func obstacle(reason string) fact {
	return func(_ *Goal, o *Observation) { o.DryRun.Recreation.Obstacle = fault.Stalled(reason, "an obstacle") }
}

func rejectedWith(err error) fact {
	return func(_ *Goal, o *Observation) { o.DryRun.Rejection = fault.Rejected(o.Ref, err) }
}

func listedAs(prefix string) fact {
	return func(g *Goal, o *Observation) {
		g.Inventory[o.Ref.Key()] = v1alpha1.Child{ObjectReference: v1alpha1.ObjectReference(o.Ref), Applied: prefix + o.Hash()}
	}
}

var (
	errInvalid = apierrors.NewInvalid(schema.GroupKind{Kind: "ConfigMap"}, "settings", nil)
	errMissing = apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "team")
	errQuota   = apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, "settings", errors.New("exceeded quota: team"))
)

func TestStepOfOneObject(t *testing.T) {
	drifted := func(_ *Goal, o *Observation) { o.Drift.Unowned = true }
	adoptable := func(_ *Goal, o *Observation) { o.Adoptable = true }
	never := func(g *Goal, _ *Observation) { g.Spec.Recreate.Policy = v1alpha1.RecreateNever }
	newerChart := func(_ *Goal, o *Observation) { object.SetAnnotation(o.Live, annotationChart, "app/2.0.0") }

	for name, c := range map[string]struct {
		object string
		facts  []fact
		want   Action
		reason string
	}{
		"new":                      {configMap, nil, Create, ""},
		"as the chart says":        {configMap, []fact{exists}, Keep, ""},
		"changed by the chart":     {configMap, []fact{exists, changed}, Update, ""},
		"changed by others":        {configMap, []fact{exists, drifted}, Repair, ""},
		"no longer ignored":        {configMap, []fact{exists, listedAs("rules~")}, Repair, ""},
		"being deleted":            {configMap, []fact{exists, terminating}, Await, ""},
		"another's":                {configMap, []fact{exists, foreign}, Reject, v1alpha1.ReasonOwnershipConflict},
		"adoptable":                {configMap, []fact{exists, foreign, adoptable}, Update, ""},
		"invalid":                  {configMap, []fact{rejectedWith(errInvalid)}, Reject, v1alpha1.ReasonObjectRefused},
		"invalid, whatever a hook": {configMap, []fact{rejectedWith(errInvalid), afterHooks}, Reject, v1alpha1.ReasonObjectRefused},
		"lacks what a hook makes":  {configMap, []fact{rejectedWith(errMissing), afterHooks}, Defer, v1alpha1.ReasonObjectRefused},
		"of an unknown kind":       {widget, []fact{unserved}, Reject, v1alpha1.ReasonKindNotServed},
		"that a hook may define":   {widget, []fact{unserved, afterHooks}, Defer, v1alpha1.ReasonKindNotServed},

		"immutable":                {configMap, []fact{exists, changed, immutableChange}, Recreate, ""},
		"immutable, by policy not": {configMap, []fact{exists, changed, immutableChange, consent, never}, Reject, v1alpha1.ReasonRecreateForbidden},
		"immutable with data":      {pvc, []fact{exists, changed, immutableChange}, Reject, v1alpha1.ReasonConsentRequired},
		"and with consent":         {pvc, []fact{exists, changed, immutableChange, consent}, Recreate, ""},
		"an unsafe handover":       {configMap, []fact{exists, changed, immutableChange, obstacle(v1alpha1.ReasonConsentRequired)}, Reject, v1alpha1.ReasonConsentRequired},
		"a handover that fails":    {pvc, []fact{exists, changed, immutableChange, consent, obstacle(v1alpha1.ReasonObjectRefused)}, Reject, v1alpha1.ReasonObjectRefused},

		"another's CRD":           {crd, []fact{exists, foreign}, Leave, ""},
		"a newer chart's CRD":     {crd, []fact{exists, changed, newerChart}, Leave, ""},
		"a Job that ran and went": {job, []fact{listedAs("fields-")}, Keep, ""},
		"a Job that failed":       {job, []fact{listedAs(failedRun)}, Keep, ""},
		"a Job to try again":      {job, []fact{listedAs(failedRun), func(g *Goal, _ *Observation) { g.Inventory.RetryFailedRuns() }}, Create, ""},
	} {
		goal := newGoal()
		step := Decide(goal, []*Observation{observe(t, goal, c.object, c.facts...)}, Surroundings{}).Steps[0]
		if step.Action != c.want || fault.ReasonOf(step.Rejection) != c.reason {
			t.Errorf("%s: got %s and %v, want %s and %q", name, step.Action, step.Rejection, c.want, c.reason)
		}
	}
}

func TestAStepWaitsForWhatThePlanMakesFirst(t *testing.T) {
	for name, c := range map[string]struct {
		first, second string
		fact          fact
		want          Action
	}{
		"its namespace":            {namespace, configMap, rejectedWith(errMissing), Defer},
		"its CRD, even if valid":   {crd, widget, func(*Goal, *Observation) {}, Defer},
		"not for a flaw":           {namespace, configMap, rejectedWith(errInvalid), Reject},
		"not for a quota":          {namespace, configMap, rejectedWith(errQuota), Reject},
		"not for an unrelated one": {crd, configMap, rejectedWith(errMissing), Reject},
	} {
		goal := newGoal()
		steps := Decide(goal, []*Observation{observe(t, goal, c.second, c.fact), observe(t, goal, c.first)}, Surroundings{}).Steps
		if first, second := steps[0], steps[1]; second.Action != c.want || first.Prerequisite != (c.want == Defer) {
			t.Errorf("%s: got %s, and %s is a prerequisite: %t", name, second.Action, first.Ref, first.Prerequisite)
		}
	}
}

func TestPropertiesOfRandomPlans(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		goal := newGoal()
		var observed []*Observation
		for _, text := range []string{widget, job, pvc, configMap, crd, namespace} {
			facts := [][]fact{nil, {exists}, {exists, changed}, {exists, foreign}, {exists, changed, immutableChange}, {rejectedWith(errMissing)}}[random.IntN(6)]
			o := observe(t, goal, text, append(facts, listedAs(""))...)
			if random.IntN(4) > 0 {
				observed = append(observed, o)
			}
		}
		plan := Decide(goal, observed, Surroundings{})
		if len(plan.Steps)+len(plan.Dropped) != len(goal.Inventory) || !slices.IsSortedFunc(plan.Steps, func(a, b *Step) int { return int(a.Tier() - b.Tier()) }) {
			t.Fatalf("seed %d: each child must be dropped or have a step, in the order of tiers: %+v", seed, plan)
		}
		for _, step := range plan.Steps {
			if step.Writes() && step.Summary != nil && step.Summary.Owner != owner {
				t.Errorf("seed %d: %s is another's, and its step is %s", seed, step.Ref, step.Action)
			}
			if step.Action == Recreate && (len(step.Changes) == 0 || immutable.Risk(step.Live) != "") {
				t.Errorf("seed %d: %s is recreated without proof or consent", seed, step.Ref)
			}
		}
	}
}
