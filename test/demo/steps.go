package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/process"
	"github.com/refit-operator/refit/test/internal/workload"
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
	binary   string
	operator *process.Process
}

func (d *demo) install(ctx context.Context) error {
	heading("Run this checkout as operator 0.1.0, and install hello 1.0.0")
	if err := d.startOperator(ctx, "0.1.0"); err != nil {
		return err
	}
	manifest := fmt.Sprintf(release, "1.0.0", replicas)
	if d.Node != nil {
		fmt.Println("Building a small server to stand in for nginx, as the node reaches no registry but its own")
		image, err := workload.Push(ctx, d.Node.Registry)
		if err != nil {
			return err
		}
		manifest += "    image: " + image + "\n"
	}
	fmt.Printf("$ kubectl apply -f - <<EOF\n%sEOF\n", manifest)
	if _, err := d.Kubectl(ctx, manifest, "apply", "-f", "-"); err != nil {
		return err
	}
	return d.showReconciled(ctx, "0.1.0-1")
}

func (d *demo) upgradeOperator(ctx context.Context) error {
	heading("Upgrade the operator to 0.2.0: reconciledVersion moves, and the pods stay")
	if err := d.startOperator(ctx, "0.2.0"); err != nil {
		return err
	}
	return d.showReconciled(ctx, "0.2.0-1")
}

func (d *demo) upgradeChart(ctx context.Context) error {
	heading("Upgrade to hello 1.0.1, whose immutable selector differs")
	service, err := d.watchService(ctx)
	if err != nil {
		return err
	}
	if err := d.show(ctx, "patch chartrelease web --type merge --patch "+`{"spec":{"version":"1.0.1"}}`); err != nil {
		return err
	}
	if err := d.followUpgrade(ctx, service); err != nil {
		return err
	}
	if err := d.showReconciled(ctx, "0.2.0-2"); err != nil {
		return err
	}
	if err := d.show(ctx, "events --for chartrelease/web"); err != nil {
		return err
	}
	return service.conclude()
}

func (d *demo) followUpgrade(ctx context.Context, service meter) error {
	var last string
	return poll(ctx, func() (bool, error) {
		status, err := d.Kubectl(ctx, "", "get", "chartrelease", "web",
			`--output=jsonpath={.status.reconciledVersion} {.status.conditions[?(@.type=="Ready")].message}`)
		reconciled, message, _ := strings.Cut(status, " ")
		if err == nil && message != last {
			fmt.Printf("  %s | %s\n", service.reading(), message)
			last = message
		}
		return reconciled == "0.2.0-2" && d.oldPodsAreGone(ctx), nil
	})
}

// oldPodsAreGone is true once they have drained, which is when a request is most easily lost.
func (d *demo) oldPodsAreGone(ctx context.Context) bool {
	var pods corev1.PodList
	return d.Client.List(ctx, &pods, client.InNamespace("default")) == nil && len(pods.Items) == replicas
}

func poll(ctx context.Context, done func() (bool, error)) error {
	return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, patience, true, func(context.Context) (bool, error) { return done() })
}

func (d *demo) showReconciled(ctx context.Context, version string) error {
	if _, err := d.Kubectl(ctx, "", "wait", "chartrelease/web", "--for=jsonpath={.status.reconciledVersion}="+version, "--timeout="+patience.String()); err != nil {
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
	if d.binary, err = harness.Build(ctx, d.dir, version); err != nil {
		return err
	}
	d.stopOperator()
	d.operator, err = process.Command{
		Argv: []string{d.binary, "run"}, Dir: d.dir, Env: []string{"KUBECONFIG=" + d.Kubeconfig, "OPERATOR_NAMESPACE=refit-system"},
	}.Start(filepath.Join(d.dir, "operator.log"))
	return err
}

func (d *demo) stopOperator() {
	if d.operator != nil {
		_ = d.operator.Stop() // How it ends is not shown.
	}
}

// invite puts kubectl and refit in one directory, and says how to use them.
func (d *demo) invite(ctx context.Context) error {
	kubectl, err := cluster.Tool(ctx, "kubectl")
	if err != nil {
		return err
	}
	heading("The cluster stays up until you press Ctrl-C. In another terminal:")
	fmt.Printf("  export KUBECONFIG=%q PATH=%q:\"$PATH\"\n  refit status web\n", d.Kubeconfig, d.dir)
	link := func(target, name string) error { return os.Symlink(target, filepath.Join(d.dir, name)) }
	return errors.Join(link(kubectl, "kubectl"), link(d.binary, "refit"), link(d.binary, "kubectl-refit"))
}
