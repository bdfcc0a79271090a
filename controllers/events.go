package controllers

import (
	"context"
	"fmt"
	"hash/maphash"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const (
	// workersPerRecorder keeps the events abreast of the work: a revision makes about ten requests for each.
	workersPerRecorder = 4
	// rememberedEvents is how many recent events all recorders can fold a repeat into, and limit the rate of.
	rememberedEvents = 4096
)

// events writes core events: their messages may be long, and narrow roles commonly grant them.
// A recorder sends one at a time and drops what piles up, so several share the releases.
type events struct {
	log       logr.Logger
	seed      maphash.Seed
	recorders []record.EventRecorder
}

func newEvents(ctx context.Context, mgr manager.Manager, component string, workers int) (*events, error) {
	core, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("creating the event client: %w", err)
	}
	e := &events{log: mgr.GetLogger(), seed: maphash.MakeSeed()}
	count := 1 + workers/workersPerRecorder
	correlation := record.CorrelatorOptions{LRUCacheSize: rememberedEvents / count}
	for range count {
		broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(correlation))
		broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: core.Events("")})
		e.recorders = append(e.recorders, broadcaster.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: component}))
	}
	return e, nil
}

// record logs an event and sends it. A resource keeps to one recorder, so its events stay in order.
func (e *events) record(resource *unstructured.Unstructured, eventType, reason, message string) {
	e.log.Info(message, "reason", reason, "kind", resource.GetKind(), "namespace", resource.GetNamespace(), "name", resource.GetName())
	index := maphash.Comparable(e.seed, resource.GetUID()) % uint64(len(e.recorders))
	e.recorders[index].Event(resource, eventType, reason, message)
}
