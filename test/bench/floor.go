package main

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

// floor applies each release's objects with no operator at all: the API server's own limit.
func (t *trial) floor(ctx context.Context) (measured result, err error) {
	if err := pause(ctx, trailing); err != nil {
		return measured, err
	}
	if measured.install, err = t.applyAll(ctx, objects, oldChart, 1); err == nil {
		measured.upgrade, err = t.applyAll(ctx, objects[len(objects)-1:], newChart, 2) // Only the Deployment changes.
	}
	return measured, err
}

func (t *trial) applyAll(ctx context.Context, objects []string, tag string, generation int64) (measured sample, err error) {
	prepared := make([]unstructured.Unstructured, t.releases*len(objects))
	for i := range prepared {
		namespace, name := placeOf(i / len(objects))
		if err := yaml.Unmarshal([]byte(fill(objects[i%len(objects)], name, tag)), &prepared[i].Object); err != nil {
			return measured, err
		}
		prepared[i].SetNamespace(namespace)
	}
	await, err := t.follow(ctx, goal{appsv1.SchemeGroupVersion.WithResource("deployments"), func(deployment *unstructured.Unstructured) bool {
		observed, _, _ := unstructured.NestedInt64(deployment.Object, "status", "observedGeneration")
		return observed >= generation
	}})
	if err != nil {
		return measured, err
	}
	idle, began := t.connect(), time.Now()
	group, applying := errgroup.WithContext(ctx)
	group.Go(func() error { return await(applying) })
	group.Go(func() error {
		return inParallel(len(prepared), func(i int) error {
			obj, api := &prepared[i], <-idle
			defer func() { idle <- api }()
			resource := obj.GroupVersionKind().GroupVersion().WithResource(strings.ToLower(obj.GetKind()) + "s")
			_, err := api.Resource(resource).Namespace(obj.GetNamespace()).Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "floor"})
			return err
		})
	})
	if err := group.Wait(); err != nil {
		return measured, err
	}
	measured.elapsed = time.Since(began)
	return measured, errors.Join(pause(ctx, trailing), t.count(&measured, began))
}

// connect returns a pool of clients, each with a connection of its own.
func (t *trial) connect() chan dynamic.Interface {
	pool := make(chan dynamic.Interface, connections)
	for range connections {
		config := t.contenderConfig()
		config.Dial = new(net.Dialer).DialContext // Clients without a dialer share one transport.
		pool <- dynamic.NewForConfigOrDie(config)
	}
	return pool
}
