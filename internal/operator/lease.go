package operator

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/refit-operator/refit/internal/kube/object"
)

// These are controller-runtime's times for a lease.
const (
	DefaultLeaseDuration = 15 * time.Second
	DefaultRenewDeadline = 10 * time.Second
	DefaultRetryPeriod   = 2 * time.Second
)

func (o Options) lease() string {
	if o.isSharded() {
		return o.LeaderElectionID + "-" + object.Hash(o.Shard.String())[:8]
	}
	return o.LeaderElectionID
}

// elect adds leader election to a manager's settings.
func (o Options) elect(config *rest.Config, settings *manager.Options) (err error) {
	if !o.LeaderElect {
		return nil
	}
	duration, deadline, retry := cmp.Or(o.LeaseDuration, DefaultLeaseDuration), cmp.Or(o.RenewDeadline, DefaultRenewDeadline), cmp.Or(o.RetryPeriod, DefaultRetryPeriod)
	if retry < 0 || duration <= deadline || deadline.Seconds() <= leaderelection.JitterFactor*retry.Seconds() {
		return fmt.Errorf("--leader-elect-lease-duration (%s) must be longer than --leader-elect-renew-deadline (%s), and that more than %v times --leader-elect-retry-period (%s)",
			duration, deadline, leaderelection.JitterFactor, retry)
	}
	namespace := cmp.Or(o.LeaderElectionNamespace, o.Namespace)
	settings.LeaderElection, settings.LeaderElectionID, settings.LeaderElectionNamespace, settings.LeaderElectionReleaseOnCancel = true, o.lease(), namespace, true
	settings.LeaseDuration, settings.RenewDeadline, settings.RetryPeriod = &duration, &deadline, &retry
	if o.PodUID != "" {
		holder := resourcelock.ResourceLockConfig{Identity: os.Getenv("HOSTNAME") + "_" + o.PodUID}
		settings.LeaderElectionResourceLockInterface, err = resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, o.lease(), holder, config, deadline)
	}
	return err
}
