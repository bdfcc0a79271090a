package harness

import (
	"context"
	"errors"
	"math"
	"sync"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Endpoints follows the ready endpoints of a Service through every change of its EndpointSlices.
type Endpoints struct {
	mu      sync.Mutex
	slices  map[string]*discoveryv1.EndpointSlice
	fewest  int
	history []int
	broken  bool
}

// WatchEndpoints begins to follow a Service. It ends with ctx.
func WatchEndpoints(ctx context.Context, c client.WithWatch, namespace, service string) (*Endpoints, error) {
	scope := []client.ListOption{client.InNamespace(namespace), client.MatchingLabels{discoveryv1.LabelServiceName: service}}
	var list discoveryv1.EndpointSliceList
	if err := c.List(ctx, &list, scope...); err != nil {
		return nil, err
	}
	changes, err := c.Watch(ctx, &discoveryv1.EndpointSliceList{}, append(scope, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})...)
	if err != nil {
		return nil, err
	}
	e := &Endpoints{slices: map[string]*discoveryv1.EndpointSlice{}, fewest: math.MaxInt}
	for i := range list.Items {
		e.slices[list.Items[i].Name] = &list.Items[i]
	}
	e.count()
	go e.follow(changes)
	return e, nil
}

func (e *Endpoints) follow(changes watch.Interface) {
	for change := range changes.ResultChan() {
		if slice, ok := change.Object.(*discoveryv1.EndpointSlice); ok {
			e.mu.Lock()
			if e.slices[slice.Name] = slice; change.Type == watch.Deleted {
				delete(e.slices, slice.Name)
			}
			e.count()
			e.mu.Unlock()
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.broken = true
}

// count takes an endpoint for ready only if it has a port: one that lacks the Service's named port is listed, but unreachable.
func (e *Endpoints) count() {
	pods := map[string]bool{}
	for _, slice := range e.slices {
		for _, endpoint := range slice.Endpoints {
			if len(slice.Ports) > 0 && endpoint.TargetRef != nil && endpoint.Conditions.Ready != nil && *endpoint.Conditions.Ready {
				pods[endpoint.TargetRef.Name] = true
			}
		}
	}
	e.fewest = min(e.fewest, len(pods))
	if len(e.history) == 0 || e.history[len(e.history)-1] != len(pods) {
		e.history = append(e.history, len(pods))
	}
}

// Fewest returns the lowest count so far and all counts in order, or an error if the watch has ended.
func (e *Endpoints) Fewest() (fewest int, history []int, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.broken {
		err = errors.New("the watch of EndpointSlices ended early")
	}
	return e.fewest, append([]int(nil), e.history...), err
}

// KeepsEndpoints waits until a Service has ready endpoints. The function that it
// returns fails the test if their number has since fallen below floor.
func (c *Case) KeepsEndpoints(service string, ready, floor int) (check func()) {
	c.T.Helper()
	var endpoints *Endpoints
	c.Eventually("the endpoints of "+service, func() (err error) {
		ctx, cancel := context.WithCancel(c.T.Context())
		c.T.Cleanup(cancel)
		if endpoints, err = WatchEndpoints(ctx, c.Client, c.Namespace, service); err == nil {
			if fewest, _, _ := endpoints.Fewest(); fewest < ready {
				cancel()
				err = errors.New("too few are ready")
			}
		}
		return err
	})
	return func() {
		c.T.Helper()
		fewest, history, err := endpoints.Fewest()
		c.Must(err)
		if fewest < floor {
			c.T.Errorf("the ready endpoints of %s fell below %d: %v", service, floor, history)
		}
	}
}
