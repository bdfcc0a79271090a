package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// deploymentOf has pods with the label app: name. spec and pod are further fields, each after a comma.
func deploymentOf(name, spec, pod string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: team},
  spec: {replicas: 3, selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app}]%[3]s}}%[2]s}}`, name, spec, pod)
}

func serviceOf(name, app, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: team}, spec: {selector: {app: %s}%s}}", name, app, spec)
}

func ingressTo(service string) string {
	return "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web, namespace: team}, spec: {defaultBackend: {service: {name: " + service + "}}}}"
}

func readyPods(count int64) fact {
	return func(_ *Goal, o *Observation) {
		o.Live.SetUID("uid")
		o.Live.Object["status"] = map[string]any{"readyReplicas": count}
		o.Summary = kube.Summarize(o.Live)
	}
}

// scene collects what is observed of an upgrade.
type scene struct {
	t        *testing.T
	goal     *Goal
	observed []*Observation
	around   Surroundings
}

func newScene(t *testing.T) *scene { return &scene{t: t, goal: newGoal()} }

func (s *scene) drops(text string, facts ...fact) *scene {
	s.around.Dropped = append(s.around.Dropped, observe(s.t, s.goal, text, append([]fact{exists, listedAs("")}, facts...)...).Live)
	return s
}

func (s *scene) has(text string, facts ...fact) *scene {
	s.observed = append(s.observed, observe(s.t, s.goal, text, facts...))
	return s
}

func (s *scene) changes(from, to string) *scene {
	before := observe(s.t, s.goal, from, exists)
	return s.has(to, func(_ *Goal, o *Observation) { o.Live, o.Summary = before.Live, before.Summary })
}

// decide returns the plan, and the step of the object that was named last.
func (s *scene) decide() (*Plan, *Step) {
	var err error
	if s.around.Workloads, err = decodeWhere(s.observed, immutable.IsWorkload); err != nil {
		s.t.Fatal(err)
	}
	if s.around.Twins, err = decodeWhere(s.observed, hasTwins); err != nil {
		s.t.Fatal(err)
	}
	plan := Decide(s.goal, s.observed, s.around)
	return plan, plan.stepFor(s.observed[len(s.observed)-1].Intent)
}

func hasGap(step *Step, part string) bool {
	return strings.Contains(step.Gap, part) && (step.Gap == "") == (part == "")
}

func TestAServiceStaysWithTheOldPods(t *testing.T) {
	noWait := func(g *Goal, _ *Observation) { g.Spec.Readiness.DisableWait = true }
	for name, c := range map[string]struct {
		successor []fact
		service   string
		want      Action
		gap       string
	}{
		"until their successor exists":   {want: Postpone},
		"while that has fewer pods":      {successor: []fact{exists, readyPods(2)}, want: Postpone},
		"not once it has as many":        {successor: []fact{exists, readyPods(3)}, want: Update},
		"not if nothing is waited for":   {successor: []fact{noWait}, want: Update},
		"not if the new pods look it up": {service: ", publishNotReadyAddresses: true", want: Update, gap: "find each other"},
	} {
		_, step := newScene(t).drops(deploymentOf("old", "", ""), readyPods(3)).has(deploymentOf("new", "", ""), c.successor...).
			changes(serviceOf("web", "old", c.service), serviceOf("web", "new", c.service)).decide()
		if step.Action != c.want || !step.Switches || !hasGap(step, c.gap) {
			t.Errorf("%s: got %s with the gap %q, and it switches: %t", name, step.Action, step.Gap, step.Switches)
		}
	}
}

func TestARouteStaysWithTheOldService(t *testing.T) {
	for backend, want := range map[string]Action{"new": Postpone, "elsewhere": Update} {
		_, step := newScene(t).drops(deploymentOf("old", "", ""), readyPods(3)).drops(serviceOf("old", "old", "")).
			has(deploymentOf("new", "", "")).has(serviceOf("new", "new", "")).changes(ingressTo("old"), ingressTo(backend)).decide()
		if step.Action != want {
			t.Errorf("to %s: got %s, want %s", backend, step.Action, want)
		}
	}
}

func TestWhoGivesUpAVolumeFirst(t *testing.T) {
	const mounts, recreates = ", volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]", ", strategy: {type: Recreate}"
	for name, c := range map[string]struct {
		mode      corev1.PersistentVolumeAccessMode
		spec, pod string
		goesFirst bool
	}{
		"for one pod":                {corev1.ReadWriteOncePod, "", mounts, true},
		"for one node":               {corev1.ReadWriteOnce, recreates, mounts, true},
		"for one node, but it rolls": {corev1.ReadWriteOnce, "", mounts, false},
		"for many":                   {corev1.ReadWriteMany, recreates, mounts, false},
		"that the new one lacks":     {corev1.ReadWriteOncePod, "", "", false},
	} {
		s := newScene(t).drops(deploymentOf("old", "", mounts)).has(deploymentOf("new", c.spec, c.pod))
		s.around.SharedPVCs = []*corev1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Name: "data", Namespace: "team"},
			Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{c.mode}},
		}}
		if _, step := s.decide(); slices.Equal(step.Givers, s.around.Dropped) != c.goesFirst || (step.Gap != "") != c.goesFirst {
			t.Errorf("%s: got %d givers and the gap %q", name, len(step.Givers), step.Gap)
		}
	}
}

func TestGapsOfASuccession(t *testing.T) {
	const repels = ", affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: node, labelSelector: {}}]}}"
	for name, c := range map[string]struct {
		ready          int64
		spec, pod, gap string
	}{
		"room for both":          {ready: 1},
		"pod by pod":             {ready: 3, pod: repels},
		"the only pod":           {ready: 1, pod: repels, gap: "the only pod"},
		"a successor that idles": {ready: 3, spec: ", paused: true", gap: "paused"},
	} {
		if _, step := newScene(t).drops(deploymentOf("old", "", ""), readyPods(c.ready)).has(deploymentOf("new", c.spec, c.pod)).decide(); !hasGap(step, c.gap) {
			t.Errorf("%s: got the gap %q, want %q", name, step.Gap, c.gap)
		}
	}
}

func TestARenamedPDBOrHPAIsSuperseded(t *testing.T) {
	for kind, format := range map[string]string{
		"PDB": "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s, namespace: team}, spec: {selector: {matchLabels: {app: %s}}}}",
		"HPA": "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %s, namespace: team}, spec: {scaleTargetRef: {kind: Deployment, name: %s}}}",
	} {
		for target, want := range map[string]int{"web": 1, "other": 0} {
			plan, _ := newScene(t).drops(fmt.Sprintf(format, "old", "web")).has(deploymentOf("web", "", ""), exists).has(fmt.Sprintf(format, "new", target)).decide()
			if len(plan.Superseded) != want {
				t.Errorf("a new %s for %s supersedes %v", kind, target, plan.Superseded)
			}
		}
	}
}

func TestOldPodsAreRelabelledForAServiceThatWouldLoseThem(t *testing.T) {
	before := deploymentOf("web", "", "")
	after := strings.Replace(before, "labels: {app: web}", "labels: {app: web, tier: front}", 1)
	for selector, want := range map[string]bool{"web, tier: front": true, "web": false} {
		_, step := newScene(t).changes(serviceOf("web", "web", ""), serviceOf("web", selector, ", type: NodePort")).changes(before, after).decide()
		if step.Action != Update || step.Relabel != want {
			t.Errorf("for app: %s, got %s and Relabel: %t", selector, step.Action, step.Relabel)
		}
	}
}
