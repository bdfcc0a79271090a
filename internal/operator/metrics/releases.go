package metrics

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/rollout"
	"github.com/refit-operator/refit/internal/kube/object"
)

func releaseDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"group", "kind", "namespace", "name"}, labels...), nil)
}

var (
	releaseInfo       = releaseDesc("refit_release_info", "A release's chart, the version that is deployed, and a newer one if there is any.", "chart", "version", "available_version")
	releaseReady      = releaseDesc("refit_release_ready", "1 if a release is ready, with the reason of its Ready condition.", "reason")
	releaseUnapproved = releaseDesc("refit_release_approval_required", "1 if a release's upgrade waits for approval.")
	releaseDrifted    = releaseDesc("refit_release_drifted", "1 if others' changes to a release's objects stand unrepaired.")
)

// Releases reports each release of a fleet at each scrape.
type Releases struct{ Fleet *rollout.Fleet }

// Describe implements prometheus.Collector.
func (Releases) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{releaseInfo, releaseReady, releaseUnapproved, releaseDrifted} {
		descriptions <- description
	}
}

// Collect implements prometheus.Collector.
func (c Releases) Collect(out chan<- prometheus.Metric) {
	members := map[object.Owner]rollout.Member{}
	c.Fleet.Members(func(owner object.Owner, member rollout.Member) { members[owner] = member })
	for owner, member := range members {
		gauge := func(description *prometheus.Desc, on bool, labels ...string) {
			value := 0.0
			if on {
				value = 1
			}
			out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, append([]string{owner.Group, owner.Kind, owner.Namespace, owner.Name}, labels...)...)
		}
		gauge(releaseInfo, true, member.Chart, member.Version, member.Available)
		gauge(releaseReady, member.Reason == v1alpha1.ReasonDeployed, cmp.Or(member.Reason, "Pending"))
		gauge(releaseUnapproved, member.Awaits == v1alpha1.ReasonApprovalRequired)
		gauge(releaseDrifted, member.Drifted)
	}
}
