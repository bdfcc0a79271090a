package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/process"
)

const (
	patience = 3 * time.Minute
	replicas = 3
	release  = `apiVersion: refit.dev/v1alpha1
kind: ChartRelease
metadata:
  name: web
spec:
  chart:
    name: hello
  version: %s
  values:
    replicaCount: %d
`
)

type demo struct {
	*harness.Env
	dir      string
	program  string
	operator *process.Process
}

func (d *demo) install(ctx context.Context) error {
	heading("Run operator 0.1.0, and install hello 1.0.0")
	if err := d.startOperator(ctx, "0.1.0"); err != nil {
		return err
	}
	manifest := fmt.Sprintf(release, "1.0.0", replicas)
	fmt.Printf("$ kubectl apply -f - <<EOF\n%sEOF\n", manifest)
	if _, err := d.Kubectl(ctx, manifest, "apply", "-f", "-"); err != nil {
		return err
	}
	return d.showStamped(ctx, "0.1.0-1")
}

func (d *demo) upgradeOperator(ctx context.Context) error {
	heading("Upgrade the operator to 0.2.0: the stamp moves, and the pods stay")
	if err := d.startOperator(ctx, "0.2.0"); err != nil {
		return err
	}
	return d.showStamped(ctx, "0.2.0-1")
}

func (d *demo) upgradeChart(ctx context.Context) error {
	heading("Upgrade to hello 1.0.1, whose immutable selector differs")
	endpoints, err := d.watchEndpoints(ctx)
	if err != nil {
		return err
	}
	if err := d.show(ctx, "patch chartrelease web --type merge --patch "+`{"spec":{"version":"1.0.1"}}`); err != nil {
		return err
	}
	if err := d.followUpgrade(ctx, endpoints); err != nil {
		return err
	}
	if err := d.showStamped(ctx, "0.2.0-2"); err != nil {
		return err
	}
	if err := d.show(ctx, "events --for chartrelease/web"); err != nil {
		return err
	}
	fewest, history, err := endpoints.Fewest()
	fmt.Printf("\nReady endpoints through the change: %v. The fewest: %d of %d.\n", history, fewest, replicas)
	if err == nil && fewest < replicas {
		err = errors.New("the Service lost endpoints")
	}
	return err
}

// watchEndpoints begins once the Service has them all: they trail the Deployment.
func (d *demo) watchEndpoints(ctx context.Context) (endpoints *harness.Endpoints, err error) {
	err = poll(ctx, func() (bool, error) {
		if endpoints, err = harness.WatchEndpoints(ctx, d.Client, "default", "web"); err != nil {
			return false, err
		}
		fewest, _, err := endpoints.Fewest()
		return fewest == replicas, err
	})
	return endpoints, err
}

func (d *demo) followUpgrade(ctx context.Context, endpoints *harness.Endpoints) error {
	var last string
	return poll(ctx, func() (bool, error) {
		status, err := d.Kubectl(ctx, "", "get", "chartrelease", "web",
			`--output=jsonpath={.status.reconciledVersion} {.status.conditions[?(@.type=="Ready")].message}`)
		stamp, message, _ := strings.Cut(status, " ")
		_, counts, _ := endpoints.Fewest()
		if line := fmt.Sprintf("  %d ready endpoints | %s", counts[len(counts)-1], message); err == nil && line != last {
			fmt.Println(line)
			last = line
		}
		return stamp == "0.2.0-2", nil
	})
}

func poll(ctx context.Context, done func() (bool, error)) error {
	return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, patience, true, func(context.Context) (bool, error) { return done() })
}

func (d *demo) showStamped(ctx context.Context, stamp string) error {
	if _, err := d.Kubectl(ctx, "", "wait", "chartrelease/web", "--for=jsonpath={.status.reconciledVersion}="+stamp, "--timeout="+patience.String()); err != nil {
		return fmt.Errorf("%w\nThe operator's log:\n%s", err, d.operator.Log())
	}
	return errors.Join(d.show(ctx, "get chartreleases"), d.show(ctx, "get pods --field-selector status.phase=Running"))
}

func (d *demo) show(ctx context.Context, command string) error {
	out, err := d.Kubectl(ctx, "", strings.Fields(command)...)
	fmt.Printf("\n$ kubectl %s\n%s", strings.NewReplacer(" {", " '{", "}}", "}}'").Replace(command), out)
	return err
}

func (d *demo) startOperator(ctx context.Context, version string) (err error) {
	fmt.Printf("Building refit %s\n", version)
	if d.program, err = harness.Build(ctx, d.dir, version); err != nil {
		return err
	}
	d.stopOperator()
	d.operator, err = process.Command{
		Argv: []string{d.program, "run"}, Dir: d.dir, Env: []string{"KUBECONFIG=" + d.Kubeconfig, "OPERATOR_NAMESPACE=refit-system"},
	}.Start(filepath.Join(d.dir, "operator.log"))
	return err
}

func (d *demo) stopOperator() {
	if d.operator != nil {
		_ = d.operator.Stop() // How it ends is not shown.
	}
}

// invite puts kubectl and refit in one folder, and says how to use them.
func (d *demo) invite(ctx context.Context) error {
	kubectl, err := cluster.Tool(ctx, "kubectl")
	if err != nil {
		return err
	}
	heading("The cluster stays up until you press Ctrl-C. In another terminal:")
	fmt.Printf("  export KUBECONFIG=%q PATH=%q:\"$PATH\"\n  refit status web\n", d.Kubeconfig, d.dir)
	link := func(target, name string) error { return os.Symlink(target, filepath.Join(d.dir, name)) }
	return errors.Join(link(kubectl, "kubectl"), link(d.program, "refit"), link(d.program, "kubectl-refit"))
}
