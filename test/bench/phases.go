package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/refit-operator/refit/test/internal/process"
)

const (
	driftSamples = 21
	// trailing follows the set-up and each phase. It lets the cluster settle, and last events count.
	trailing = 2 * time.Second
)

// running is an operator's process.
type running struct {
	*process.Process
	*meter
	began time.Time
}

// operate takes an operator through install, an upgrade that renders the same if it has one, and a real upgrade.
func (t *trial) operate(ctx context.Context, first launch, same *launch, next launch) (measured result, err error) {
	if err := pause(ctx, trailing); err != nil {
		return measured, err
	}
	err = t.phase(ctx, first, &measured.install, func(operator running) (err error) {
		if t.thorough {
			measured.drift, err = t.rest(ctx, operator, &measured.idle)
		}
		return err
	})
	if err == nil && t.thorough {
		measured.restart, err = t.restart(ctx, first)
	}
	if err == nil && same != nil {
		err = t.phase(ctx, *same, &measured.restamp, nil)
	}
	if err == nil {
		err = t.phase(ctx, next, &measured.upgrade, nil)
	}
	return measured, err
}

func (t *trial) start(version launch) (running, error) {
	kubeconfig, err := t.KubeconfigFor(t.contenderConfig())
	if err != nil {
		return running{}, err
	}
	command := process.Command{Argv: version.argv, Dir: t.dir, Env: []string{"HOME=" + t.dir, "KUBECONFIG=" + kubeconfig, "OPERATOR_NAMESPACE=" + operatorNamespace}}
	began := time.Now()
	started, err := command.Start(filepath.Join(t.dir, t.name+".log"))
	if err != nil {
		return running{}, err
	}
	return running{started, startMeter(started.PID(), started.Exited), began}, nil
}

// phase measures from the operator's start until all releases are done, then calls after while it still runs.
func (t *trial) phase(ctx context.Context, version launch, measured *sample, after func(running) error) error {
	if err := version.before(); err != nil {
		return err
	}
	await, err := t.follow(ctx, version.goal)
	if err != nil {
		return err
	}
	operator, err := t.start(version)
	if err != nil {
		return err
	}
	defer func() { _ = operator.Stop() }() // How it ends is not measured.
	alive, cancel := context.WithCancel(ctx)
	go func() { <-operator.Exited; cancel() }()
	if err := await(alive); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return fmt.Errorf("%w; the log ends with:\n%s", err, operator.LogTail())
	}
	elapsed := time.Since(operator.began)
	if err := pause(ctx, trailing); err != nil {
		return err
	}
	*measured, err = t.since(operator, operator.began)
	if measured.elapsed = elapsed; err != nil || after == nil {
		return err
	}
	return after(operator)
}

// since returns the time and requests since a moment, and the process's CPU time and peak memory since its start.
func (t *trial) since(operator running, moment time.Time) (measured sample, err error) {
	measured.elapsed = time.Since(moment)
	measured.cpu, measured.peak, err = operator.usage()
	return measured, errors.Join(err, t.count(&measured, moment))
}

// rest measures an idle minute, then returns the median time to repair drift.
func (t *trial) rest(ctx context.Context, operator running, idle *sample) (time.Duration, error) {
	began := time.Now()
	before, _, err := operator.usage()
	if err = errors.Join(err, pause(ctx, time.Minute)); err != nil {
		return 0, err
	}
	if *idle, err = t.since(operator, began); err != nil {
		return 0, err
	}
	idle.cpu -= before
	return t.medianRepairTime(ctx)
}

// medianRepairTime takes fewer samples of an operator that is slow.
func (t *trial) medianRepairTime(ctx context.Context) (time.Duration, error) {
	var times []time.Duration
	for began := time.Now(); len(times) < driftSamples && time.Since(began) < time.Minute; {
		took, err := t.repairTime(ctx, len(times)*t.releases/driftSamples)
		if err != nil {
			return 0, err
		}
		times = append(times, took)
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

// restart measures the first minute. A repair then shows that the operator was at work.
func (t *trial) restart(ctx context.Context, version launch) (sample, error) {
	version.argv = slices.Concat(version.argv, version.asShipped)
	operator, err := t.start(version)
	if err != nil {
		return sample{}, err
	}
	defer func() { _ = operator.Stop() }() // How it ends is not measured.
	if err := pause(ctx, time.Minute); err != nil {
		return sample{}, err
	}
	measured, err := t.since(operator, operator.began)
	if err == nil {
		_, err = t.repairTime(ctx, 0)
	}
	return measured, err
}

// repairTime edits a release's ConfigMap, and times how long the edit stands.
func (t *trial) repairTime(ctx context.Context, release int) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	namespace, name := placeOf(release)
	api, began := kubernetes.NewForConfigOrDie(t.Config).CoreV1().ConfigMaps(namespace), time.Now()
	edited, err := api.Patch(ctx, name, types.MergePatchType, []byte(`{"data": {"setting": "edited"}}`), metav1.PatchOptions{})
	if err != nil {
		return 0, err
	}
	changes, err := api.Watch(ctx, metav1.SingleObject(edited.ObjectMeta))
	if err != nil {
		return 0, err
	}
	_, err = watchtools.UntilWithoutRetry(ctx, changes, func(change watch.Event) (bool, error) {
		configMap, ok := change.Object.(*corev1.ConfigMap)
		return ok && configMap.Data["setting"] == "chart", nil
	})
	return time.Since(began), err
}

// pause lets a measuring window pass.
func pause(ctx context.Context, window time.Duration) error {
	select {
	case <-time.After(window):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
