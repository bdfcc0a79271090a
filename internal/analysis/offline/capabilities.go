package offline

import (
	"cmp"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/pkg/render"
)

// usualKubeVersion is that of the client libraries, as for `helm template`.
const usualKubeVersion = "v1.37.0"

// WithUsualAPIs completes what a user named with the version and APIs that `helm template` assumes.
func WithUsualAPIs(given render.Capabilities) render.Capabilities {
	given.KubeVersion = cmp.Or(given.KubeVersion, usualKubeVersion)
	if len(given.APIVersions) > 0 {
		given.APIVersions = slices.Concat([]string(common.DefaultVersionSet), given.APIVersions)
	}
	return given
}

// WithAPIsOf adds to the APIs that a user named those of a cluster.
func WithAPIsOf(apis *kube.APIs, given render.Capabilities) render.Capabilities {
	return render.Capabilities{KubeVersion: cmp.Or(given.KubeVersion, apis.KubeVersion), APIVersions: append(apis.Names(nil), given.APIVersions...)}
}
