package offline

import (
	"cmp"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/pkg/render"
)

// WithUsualAPIs adds to the APIs that a user named those that `helm template` assumes.
func WithUsualAPIs(given render.Capabilities) render.Capabilities {
	if len(given.APIVersions) > 0 {
		given.APIVersions = slices.Concat([]string(common.DefaultVersionSet), given.APIVersions)
	}
	return given
}

// WithAPIsOf adds to the APIs that a user named those of a cluster.
func WithAPIsOf(apis *kube.APIs, given render.Capabilities) render.Capabilities {
	return render.Capabilities{KubeVersion: cmp.Or(given.KubeVersion, apis.KubeVersion), APIVersions: append(apis.Names(nil), given.APIVersions...)}
}
