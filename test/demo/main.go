// Demo installs and upgrades a chart on the test cluster, and shows each step.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

func main() {
	keep := flag.Bool("keep", false, "leave the cluster and the operator up until interrupted")
	flag.Parse()
	runtimelog.SetLogger(logr.Discard())
	if err := run(*keep); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(keep bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	dir, err := os.MkdirTemp("", "refit-demo-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	env, err := startCluster(ctx, keep)
	if err != nil {
		return err
	}
	defer env.Stop()
	d := &demo{Env: env, dir: dir}
	defer d.stopOperator()
	for _, step := range []func(context.Context) error{d.install, d.upgradeOperator, d.upgradeChart} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if !keep {
		fmt.Println("\nDone. \"make demo-up\" leaves the cluster up for you to try.")
		return nil
	}
	if err := d.invite(ctx); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// startCluster prefers a real node. A cluster that stays up has simulated ones, on which any chart's images seem to run.
func startCluster(ctx context.Context, keep bool) (*harness.Env, error) {
	if !keep {
		heading("Start a real control plane with a real node")
		env, err := harness.StartEnv(ctx, cluster.Options{RealNode: true, Progress: os.Stdout})
		if err == nil || ctx.Err() != nil {
			return env, err
		}
		fmt.Printf("%v\nSo the demo counts endpoints, and sends no request.\n", err)
	}
	heading("Start a real control plane with simulated nodes")
	return harness.StartEnv(ctx, cluster.Options{PodStartDelay: 2 * time.Second, Progress: os.Stdout})
}

func heading(text string) { fmt.Printf("\n== %s\n", text) }
