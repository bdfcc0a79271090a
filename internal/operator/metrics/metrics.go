// Package metrics holds the operator's Prometheus metrics.
package metrics

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/rollout"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/upgrade"
)

var factory = promauto.With(metrics.Registry)

var (
	recreates = factory.NewCounter(prometheus.CounterOpts{
		Name: "refit_recreates_total", Help: "Objects deleted to be recreated, because an immutable field changed.",
	})
	driftRepairs = factory.NewCounter(prometheus.CounterOpts{
		Name: "refit_drift_repairs_total", Help: "Objects put back after another writer changed or deleted them.",
	})
	revisionSeconds = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "refit_revision_duration_seconds", Help: "Time from the start of a revision until it was deployed and ready.",
		Buckets: []float64{1, 2, 5, 10, 30, 60, 120, 300, 600, 1800},
	}, []string{"operation"})
)

// Engine counts what the engine does.
type Engine struct{}

// Deployed notes how long a revision took.
func (Engine) Deployed(operation v1alpha1.Operation, took time.Duration) {
	revisionSeconds.WithLabelValues(string(operation)).Observe(took.Seconds())
}

// Recreated counts an object that was deleted to be recreated.
func (Engine) Recreated() { recreates.Inc() }

// DriftRepaired counts an object that was put back.
func (Engine) DriftRepaired() { driftRepairs.Inc() }

// A series that appears with its first observation would hide that one from rate().
func init() {
	for _, operation := range []v1alpha1.Operation{v1alpha1.OperationInstall, v1alpha1.OperationUpgrade, v1alpha1.OperationRollback, v1alpha1.OperationAdopt} {
		revisionSeconds.WithLabelValues(string(operation))
	}
}

var (
	releases = prometheus.NewDesc("refit_releases", "Releases, by the reason of their Ready condition.", []string{"reason"}, nil)
	stale    = prometheus.NewDesc("refit_releases_stale", "Releases that another operator version reconciled last, but for those that wait for approval or a window.", nil, nil)
	waiting  = prometheus.NewDesc("refit_releases_waiting", "Releases whose upgrade waits for approval or a window.", []string{"reason"}, nil)
	busy     = prometheus.NewDesc("refit_releases_busy", "Releases with a handover or hook in flight.", nil, nil)
	waves    = prometheus.NewDesc("refit_rollout_releases", "Releases in fleet rollouts, by state.", []string{"state"}, nil)
	halted   = prometheus.NewDesc("refit_rollouts_halted", "Fleet rollouts that have halted with releases still queued.", nil, nil)
)

// Fleet reports the state of a fleet at each scrape.
type Fleet struct {
	Fleet *rollout.Fleet
	// Version is the operator's.
	Version string
}

// Describe implements prometheus.Collector.
func (Fleet) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{releases, stale, waiting, busy, waves, halted} {
		descriptions <- description
	}
}

// Collect implements prometheus.Collector.
func (c Fleet) Collect(out chan<- prometheus.Metric) {
	gauge := func(description *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(value), labels...)
	}
	reasons, outdated := map[string]int{v1alpha1.ReasonDeployed: 0}, 0
	awaited := map[string]int{}
	c.Fleet.Members(func(_ object.Owner, member rollout.Member) {
		reasons[cmp.Or(member.Reason, "Pending")]++
		awaited[member.Awaits]++
		if reconciled, err := upgrade.ParseStamp(member.ReconciledVersion); err == nil && reconciled.OperatorVersion != c.Version && member.Awaits == "" {
			outdated++
		}
	})
	for reason, count := range reasons {
		gauge(releases, count, reason)
	}
	for _, reason := range []string{v1alpha1.ReasonApprovalRequired, v1alpha1.ReasonOutsideWindow} {
		gauge(waiting, awaited[reason], reason)
	}
	gauge(stale, outdated)
	gauge(busy, len(c.Fleet.Work()))

	states, stopped := map[string]int{"queued": 0, "running": 0, "succeeded": 0, "failed": 0}, 0
	for _, progress := range c.Fleet.Rollouts() {
		states["queued"] += progress.Queued
		states["running"] += progress.Running
		states["succeeded"] += progress.Succeeded
		states["failed"] += progress.Failed
		if progress.Halted && progress.Queued > 0 {
			stopped++
		}
	}
	for state, count := range states {
		gauge(waves, count, state)
	}
	gauge(halted, stopped)
}
