package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	sigsyaml "sigs.k8s.io/yaml"
)

const pollInterval = 100 * time.Millisecond

// Case is one test's namespace in an Env. Its methods fail the test on any error.
type Case struct {
	*Env
	T         *testing.T
	Namespace string
	// Patience bounds each wait. It is long because a loaded machine is slow, not because anything should take that long.
	Patience time.Duration
}

var (
	cases      atomic.Int32
	notInNames = regexp.MustCompile(`[^a-z0-9]+`)
)

// Case makes a namespace for t. Cluster-scoped objects should have it in their names.
func (e *Env) Case(t *testing.T) *Case {
	t.Helper()
	name := notInNames.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	return e.CaseIn(t, fmt.Sprintf("t%d-%s", cases.Add(1), strings.Trim(name[:min(len(name), 24)], "-")))
}

// CaseIn makes the given namespace for t.
func (e *Env) CaseIn(t *testing.T, namespace string) *Case {
	t.Helper()
	c := &Case{Env: e, T: t, Namespace: namespace, Patience: 2 * time.Minute}
	c.Must(e.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	return c
}

// Must fails the test on an error.
func (c *Case) Must(err error) {
	c.T.Helper()
	if err != nil {
		c.T.Fatal(err)
	}
}

// Eventually waits until check returns nil. Any error means "not yet".
func (c *Case) Eventually(what string, check func() error) {
	c.T.Helper()
	ctx, cancel := context.WithTimeout(c.T.Context(), c.Patience)
	defer cancel()
	// The slower the machine is, the less the polling adds to its load.
	pauses := wait.Backoff{Duration: pollInterval, Factor: 1.1, Steps: math.MaxInt, Cap: time.Second}
	var last error
	if pauses.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}) != nil {
		c.T.Fatalf("waiting for %s: %v", what, last)
	}
}

// Throughout requires check to hold for a while. It is for claims that nothing happens, so first prove
// that the operator has looked: by a status of the current generation, Reconcile or Witness.
func (c *Case) Throughout(period time.Duration, what string, check func() error) {
	c.T.Helper()
	if err := holds(period, check); err != nil {
		c.T.Fatalf("%s: %v", what, err)
	}
}

// holds returns the first error of check, whose last call begins after the period.
func holds(period time.Duration, check func() error) error {
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(pollInterval) {
		if err := check(); err != nil {
			return err
		}
	}
	return check()
}

// Apply applies YAML documents as the field manager "test".
func (c *Case) Apply(documents string) {
	c.T.Helper()
	c.ApplyAs("test", documents)
}

// ApplyAs applies YAML documents by force. In them, $NS stands for the namespace, which is also the default.
func (c *Case) ApplyAs(manager, documents string) {
	c.T.Helper()
	c.Must(c.TryApply(manager, documents))
}

// TryApply is ApplyAs, but returns the error.
func (c *Case) TryApply(manager, documents string) error {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(strings.ReplaceAll(documents, "$NS", c.Namespace)))
	for {
		obj := &unstructured.Unstructured{}
		if err := decoder.Decode(&obj.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(obj.Object) == 0 {
			continue
		}
		if obj.GetNamespace() == "" {
			obj.SetNamespace(c.Namespace) // The client drops it for a cluster-scoped kind.
		}
		if err := c.Client.Apply(c.T.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner(manager), client.ForceOwnership); err != nil {
			return err
		}
	}
}

// Read fills obj with the named object of the namespace, or of the cluster.
func (c *Case) Read(name string, obj client.Object) error {
	return c.Client.Get(c.T.Context(), client.ObjectKey{Namespace: c.Namespace, Name: name}, obj)
}

// Get returns an object that must exist.
func Get[T any, P interface {
	*T
	client.Object
}](c *Case, name string) P {
	c.T.Helper()
	obj := P(new(T))
	c.Must(c.Read(name, obj))
	return obj
}

// Absent returns an error unless the named object does not exist.
func (c *Case) Absent(name string, obj client.Object) error {
	err := c.Read(name, obj)
	if err == nil {
		return fmt.Errorf("%T %s exists", obj, name)
	}
	return client.IgnoreNotFound(err)
}

// List fills list with the namespace's objects.
func (c *Case) List(list client.ObjectList, options ...client.ListOption) {
	c.T.Helper()
	c.Must(c.Client.List(c.T.Context(), list, append(options, client.InNamespace(c.Namespace))...))
}

// Edit changes the named object by a merge patch, written as YAML, as the given field manager.
func (c *Case) Edit(manager, name string, obj client.Object, patch string) {
	c.T.Helper()
	body, err := sigsyaml.YAMLToJSON([]byte(patch))
	c.Must(err)
	obj.SetName(name)
	obj.SetNamespace(c.Namespace)
	c.Must(c.Client.Patch(c.T.Context(), obj, client.RawPatch(types.MergePatchType, body), client.FieldOwner(manager)))
}

// Delete deletes the named object and what it owns, and does not wait.
func (c *Case) Delete(name string, obj client.Object) {
	c.T.Helper()
	obj.SetName(name)
	obj.SetNamespace(c.Namespace)
	if err := c.Client.Delete(c.T.Context(), obj, client.PropagationPolicy(metav1.DeletePropagationBackground)); !apierrors.IsNotFound(err) {
		c.Must(err)
	}
}

// Kubectl runs kubectl in the namespace and returns its output.
func (c *Case) Kubectl(args ...string) string {
	c.T.Helper()
	out, err := c.Env.Kubectl(c.T.Context(), "", append([]string{"--namespace", c.Namespace}, args...)...)
	c.Must(err)
	return out
}

// Pods returns the UIDs of the namespace's pods by name. Equal maps mean that no pod restarted.
func (c *Case) Pods() map[string]types.UID {
	c.T.Helper()
	var pods corev1.PodList
	c.List(&pods)
	uids := map[string]types.UID{}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			uids[pod.Name] = pod.UID
		}
	}
	return uids
}

// PVCs returns the UIDs of the namespace's PVCs that are not being deleted, by name.
func (c *Case) PVCs() map[string]types.UID {
	c.T.Helper()
	var pvcs corev1.PersistentVolumeClaimList
	c.List(&pvcs)
	uids := map[string]types.UID{}
	for _, pvc := range pvcs.Items {
		if pvc.DeletionTimestamp == nil {
			uids[pvc.Name] = pvc.UID
		}
	}
	return uids
}

// Contains fails the test unless text has every one of parts.
func (c *Case) Contains(text string, parts ...string) {
	c.T.Helper()
	c.Must(containsAll(text, parts))
}

func containsAll(text string, parts []string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from: %s", part, text)
		}
	}
	return nil
}
