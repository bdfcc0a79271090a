package kinds

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// quiet is how long a test looks on to see that nothing happens.
const quiet = 2 * time.Second

// web is a resource of the watched kind, without its spec.
type web struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		v1alpha1.ChartReleaseStatus
		DeployedRelease struct{ Name, Manifest string }
	}
}

func (w *web) has(conditionType string) bool {
	return meta.FindStatusCondition(w.Status.Conditions, conditionType) != nil
}

func (p *project) blank() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": p.group + "/v1", "kind": "Web"}}
}

// put creates or replaces a Web. Its metadata, without the braces, and its spec are in flow style.
func (p *project) put(metadata, spec string) {
	p.T.Helper()
	wanted := p.blank()
	p.Must(yaml.Unmarshal(fmt.Appendf(nil, "metadata: {namespace: %s, %s}\nspec: %s", p.Namespace, metadata, spec), &wanted.Object))
	p.Eventually("a write without a conflict", func() error {
		live := p.blank()
		if err := p.Read(wanted.GetName(), live); apierrors.IsNotFound(err) {
			return p.Client.Create(p.T.Context(), wanted)
		} else if err != nil {
			return err
		}
		live.SetLabels(wanted.GetLabels())
		live.SetAnnotations(wanted.GetAnnotations())
		live.Object["spec"] = wanted.Object["spec"]
		return p.Client.Update(p.T.Context(), live)
	})
}

func (p *project) read(name string) (*web, error) {
	resource, read := p.blank(), &web{}
	if err := p.Read(name, resource); err != nil {
		return nil, err
	}
	encoded, err := resource.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return read, json.Unmarshal(encoded, read)
}

func (p *project) await(name, what string, accept func(*web) bool) (found *web) {
	p.T.Helper()
	p.Eventually(name+" "+what, func() (err error) {
		if found, err = p.read(name); err == nil && !accept(found) {
			err = fmt.Errorf("generation %d has the reconciledVersion %q and %+v", found.Generation, found.Status.ReconciledVersion, found.Status.Conditions)
		}
		return err
	})
	return found
}

// condition waits until a condition has a reason, and a message with all of parts.
func (p *project) condition(name, conditionType, reason string, parts ...string) *web {
	p.T.Helper()
	return p.await(name, fmt.Sprint("to have ", conditionType, " ", reason, " ", parts), func(w *web) bool {
		found := meta.FindStatusCondition(w.Status.Conditions, conditionType)
		return found != nil && found.Reason == reason && (w.Status.ObservedGeneration == 0 || w.Status.ObservedGeneration == w.Generation) &&
			!slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(found.Message, part) })
	})
}

func (p *project) ready(name string) *web {
	p.T.Helper()
	return p.condition(name, v1alpha1.ConditionReady, v1alpha1.ReasonDeployed)
}

func (p *project) reconciledBy(name, version string) *web {
	p.T.Helper()
	return p.await(name, "to be reconciled by "+version, func(w *web) bool {
		return w.Status.ReconciledVersion == fmt.Sprint(version, "-", w.Generation)
	})
}

func (p *project) gone(name string) {
	p.T.Helper()
	p.Eventually(name+" to go", func() error {
		if left, err := p.read(name); err == nil {
			return fmt.Errorf("it has %v and %+v", left.Finalizers, left.Status.Conditions)
		}
		return p.Absent(name, p.blank())
	})
}

func (p *project) uninstall(name string) {
	p.T.Helper()
	p.Delete(name, p.blank())
	p.gone(name)
}

// says returns a check of the message in a release's ConfigMap.
func (p *project) says(name, want string) func() error {
	return func() error {
		var configMap corev1.ConfigMap
		if err := p.Read(name, &configMap); err != nil || configMap.Data["message"] == want {
			return err
		}
		return fmt.Errorf("%s says %q, not %q", name, configMap.Data["message"], want)
	}
}

func (p *project) comesToSay(name, want string) {
	p.T.Helper()
	p.Eventually("the message", p.says(name, want))
}

func (p *project) tamper(name string) {
	p.T.Helper()
	p.Edit("somebody", name, &corev1.ConfigMap{}, "data: {message: tampered}")
}

func (p *project) childWrites(since time.Time) error {
	p.T.Helper()
	return harness.None(slices.DeleteFunc(p.ChildWrites(since), func(e cluster.AuditEvent) bool { return e.Resource == "webs" }))
}

// asksTwice waits for two matching requests of the project's operators. The second shows that the answer to the first was acted on.
func (p *project) asksTwice(since time.Time, what string, matches func(cluster.AuditEvent) bool) {
	p.T.Helper()
	p.Eventually(what, func() error {
		requests, err := p.Audit(since)
		requests = slices.DeleteFunc(requests, func(request cluster.AuditEvent) bool { return request.User != p.user || !matches(request) })
		if err == nil && len(requests) < 2 {
			return fmt.Errorf("%d such requests have arrived", len(requests))
		}
		return err
	})
}

// idles waits for a period without a request.
func (p *project) idles() {
	p.T.Helper()
	p.Eventually("the operator to idle", func() error { return harness.None(p.Requests(time.Now().Add(-2 * quiet))) })
}

func (p *project) equal(what string, got, want any) {
	p.T.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		p.T.Errorf("%s: got %v, want %v", what, got, want)
	}
}
