package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

const (
	connections = 16
	// contender is the user whose requests are counted.
	contender         = "contender"
	operatorNamespace = "default"
	patience          = 30 * time.Minute
)

// trial is one scenario on its cluster.
type trial struct {
	*bench
	*harness.Env
	scenario
}

func (t *trial) contenderConfig() *rest.Config { return t.UserConfig(contender, "system:masters") }

func (t *trial) prepare(ctx context.Context) error {
	if err := inParallel(namespaces, func(i int) error {
		namespace, _ := placeOf(i)
		return t.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	}); err != nil {
		return err
	}
	return inParallel(t.unrelatedSecrets, func(i int) error {
		namespace, name := placeOf(i)
		return t.Client.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "unrelated-" + name}, StringData: map[string]string{"key": strings.Repeat("x", 2048)},
		})
	})
}

// createResources makes one resource for each release, from YAML without metadata.
func (t *trial) createResources(ctx context.Context, manifest string) error {
	return inParallel(t.releases, func(i int) error {
		resource := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(manifest), &resource.Object); err != nil {
			return err
		}
		namespace, name := placeOf(i)
		resource.SetNamespace(namespace)
		resource.SetName(name)
		return t.Client.Create(ctx, resource)
	})
}

// apply applies one object, given as YAML. It does nothing for "".
func (t *trial) apply(ctx context.Context, namespace, manifest string) error {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), &obj.Object); err != nil || manifest == "" {
		return err
	}
	obj.SetNamespace(namespace)
	return t.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("bench"))
}

func (t *trial) applyRelease(ctx context.Context, namespace, name, spec string) error {
	return t.apply(ctx, namespace, "{apiVersion: refit.dev/v1alpha1, kind: ChartRelease, metadata: {name: "+name+"}, spec: {"+spec+"}}")
}

func inParallel(count int, work func(int) error) error {
	var group errgroup.Group
	group.SetLimit(connections)
	for i := range count {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}

// goal is what one object of each release must come to.
type goal struct {
	resource schema.GroupVersionResource
	reached  func(*unstructured.Unstructured) bool
}

// follow watches from now on. The function that it returns waits until every release has reached the goal.
func (t *trial) follow(ctx context.Context, goal goal) (await func(context.Context) error, err error) {
	api := dynamic.NewForConfigOrDie(t.Config).Resource(goal.resource)
	list, err := api.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	changes, err := watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{WatchFuncWithContext: api.Watch})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		done := sets.New[string]()
		_, err := watchtools.UntilWithoutRetry(ctx, changes, func(change watch.Event) (bool, error) {
			if obj, ok := change.Object.(*unstructured.Unstructured); ok && goal.reached(obj) {
				done.Insert(obj.GetName())
			}
			return done.Len() == t.releases, nil
		})
		if err != nil {
			return fmt.Errorf("%d of %d %s are done: %w", done.Len(), t.releases, goal.resource.Resource, err)
		}
		return nil
	}, nil
}

// count fills in the contender's requests since a time, watches and the lease aside.
func (t *trial) count(s *sample, since time.Time) error {
	events, err := t.Audit(since)
	byKind := map[string]int{}
	for _, event := range events {
		if event.User != contender || event.Verb == "watch" || isOfTheLease(event) {
			continue
		}
		if s.requests++; !harness.IsRead(event) {
			s.writes++
		}
		if event.Name != "" && event.Resource != "chartreleases" {
			s.ofChildren++
		}
		byKind[describe(event)]++
	}
	if t.listRequests {
		log.Printf("%s:", s)
		for _, kind := range slices.Sorted(maps.Keys(byKind)) {
			log.Printf("%8d %s", byKind[kind], kind)
		}
	}
	return err
}

// isOfTheLease includes the event that announces its holder. No release is in the operator's namespace.
func isOfTheLease(request cluster.AuditEvent) bool {
	return request.Namespace == operatorNamespace && (request.Resource == "leases" || request.Resource == "events")
}

func describe(request cluster.AuditEvent) string {
	text := fmt.Sprint(request.Verb, " ", cmp.Or(path.Join(request.Resource, request.Subresource), request.Path), " ", request.Code)
	if request.DryRun {
		text += " (dry run)"
	}
	return text
}
