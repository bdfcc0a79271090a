package releases

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/target"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/netguard"
)

// TargetOf returns the user's client for the cluster that has a release's objects, or for a remote one its kubeconfig's.
func TargetOf(ctx context.Context, local *kube.Cluster, r *release.Release) (kube.Client, error) {
	if !r.IsRemote() {
		return local.As(""), nil
	}
	remote := target.Target{Release: r, Local: local, Remotes: kube.NewRemotes(ctx, &netguard.Guard{}, nil), Home: local.As("").View(r.Owner)}
	var err error
	_ = wait.PollUntilContextTimeout(ctx, connectPoll, connectPatience, true, func(context.Context) (bool, error) { // err says more than a timeout.
		err = remote.Connect(ctx)
		return !fault.IsWait(err), nil
	})
	return remote.Client, err
}

const (
	connectPoll     = 100 * time.Millisecond
	connectPatience = 10 * time.Second
)
