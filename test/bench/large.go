package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/refit-operator/refit/test/internal/cluster"
)

// The values of the large chart: at its install, and after one has changed one Deployment's pods. Without
// the password, the chart itself would change Grafana's pods too at its first upgrade.
const (
	largeValues             = "{prometheusOperator: {admissionWebhooks: {enabled: false}, tls: {enabled: false}, logLevel: %s}, grafana: {adminPassword: fixed}}"
	largeFirst, largeSecond = "info", "debug"
)

// largeArchive copies the newest version of the large chart into a directory of its own.
func (t *trial) largeArchive() (dir string, err error) {
	dir = filepath.Join(t.dir, t.name, "chart")
	return dir, copyArchive(t.chartDir, true, dir)
}

// largeByHelm times Helm's own command.
func (t *trial) largeByHelm(ctx context.Context) (measured result, err error) {
	binary, err := cluster.Tool(ctx, "helm")
	if err != nil {
		return measured, err
	}
	dir, err := t.largeArchive()
	if err != nil {
		return measured, err
	}
	kubeconfig, err := t.KubeconfigFor(t.contenderConfig())
	if err != nil {
		return measured, err
	}
	archives, _ := filepath.Glob(filepath.Join(dir, "*.tgz")) // The pattern is valid.
	namespace, name := placeOf(0)
	run := func(verb, level string, into *sample) error {
		if err := pause(ctx, largeSettling); err != nil {
			return err
		}
		helm := exec.CommandContext(ctx, binary, verb, name, archives[0], "--namespace", namespace, "--wait", "--values", "-")
		helm.Env, helm.Stdin = []string{"HOME=" + dir, "KUBECONFIG=" + kubeconfig}, strings.NewReader(fmt.Sprintf(largeValues, level))
		began := time.Now()
		if out, err := helm.CombinedOutput(); err != nil {
			return fmt.Errorf("helm %s: %w: %s", verb, err, out)
		}
		into.elapsed, into.cpu = time.Since(began), helm.ProcessState.UserTime()+helm.ProcessState.SystemTime()
		return errors.Join(pause(ctx, trailing), t.count(into, began))
	}
	if err := run("install", largeFirst, &measured.install); err != nil {
		return measured, err
	}
	err = run("upgrade", largeSecond, &measured.upgrade)
	return measured, err
}

// largeSettling lets the API server finish its work on new CRDs.
const largeSettling = 5 * time.Second

// largeByRefit times a running operator, from the write of the release until that is ready.
func (t *trial) largeByRefit(ctx context.Context) (measured result, err error) {
	dir, err := t.largeArchive()
	if err != nil {
		return measured, err
	}
	operator, err := t.start(launch{argv: []string{t.binaries[firstVersion], "run", "--charts-dir", dir, "--trusted-namespaces", "*"}})
	if err != nil {
		return measured, err
	}
	defer func() { _ = operator.Stop() }() // How it ends is not measured.
	namespace, name := placeOf(0)
	run := func(generation int, level string, into *sample) error {
		await, err := t.follow(ctx, reconciled(firstVersion, generation))
		if err = errors.Join(err, pause(ctx, largeSettling)); err != nil {
			return err
		}
		idle, _, err := operator.usage()
		began := time.Now()
		if err = errors.Join(err, t.applyRelease(ctx, namespace, name, "chart: {name: "+realChart+"}, values: "+fmt.Sprintf(largeValues, level))); err != nil {
			return err
		}
		if err := await(ctx); err != nil {
			return err
		}
		elapsed := time.Since(began)
		if err := pause(ctx, trailing); err != nil {
			return err
		}
		*into, err = t.since(operator, began)
		into.elapsed, into.cpu = elapsed, into.cpu-idle
		return err
	}
	if err := run(1, largeFirst, &measured.install); err != nil {
		return measured, err
	}
	err = run(2, largeSecond, &measured.upgrade)
	return measured, err
}
