// Bench measures Refit, operator-sdk's helm-operator and a bare client on the
// test cluster, and prints Markdown tables. It needs Linux's /proc.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/client-go/discovery"
	"k8s.io/klog/v2"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// The operator's versions: the first, one that renders the same, and one whose catalog changes the image.
const (
	firstVersion = "0.1.0"
	sameVersion  = "0.1.1"
	nextVersion  = "0.2.0"
)

type bench struct {
	dir string
	// binaries holds the path of refit by version.
	binaries map[string]string
	rounds   int
	// kubernetes is the clusters' version.
	kubernetes string
	// listRequests logs each phase's requests by kind.
	listRequests bool
}

func main() {
	only := flag.String("run", "", "measure only the scenarios whose names match this regular expression")
	brief := flag.Bool("brief", false, "leave out the idle minute, the restart and drift repair")
	plot := flag.String("plot", "", "write the plot of growth to this SVG file")
	b := &bench{binaries: map[string]string{}}
	flag.BoolVar(&b.listRequests, "requests", false, "list each phase's requests by verb and resource")
	flag.IntVar(&b.rounds, "count", 1, "measure the scenarios in turn this many times, and report medians")
	flag.Parse()
	log.SetFlags(log.Ltime)
	runtimelog.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	if err := b.run(*only, *brief, *plot); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(only string, brief bool, plot string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	chosen, err := choose(only)
	if err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "refit-bench-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.dir) }()
	if err := b.build(ctx); err != nil {
		return err
	}
	if os.Getenv("CHARTS") == "" {
		log.Printf("CHARTS is not set, so %s is skipped", realChart)
	}
	measured, err := b.measureAll(ctx, chosen, brief)
	if len(measured) > 0 { // What was measured before a failure is worth seeing.
		fmt.Printf("\n%s, Kubernetes %s, %s.\n", machine(), b.kubernetes, runtime.Version())
		measured.print(os.Stdout)
	}
	if err != nil || plot == "" {
		return err
	}
	return os.WriteFile(plot, measured.plot(), 0o644) //nolint:gosec // It is a picture for the docs.
}

func (b *bench) build(ctx context.Context) (err error) {
	for _, version := range []string{firstVersion, sameVersion, nextVersion} {
		log.Printf("Building refit %s", version)
		if b.binaries[version], err = harness.Build(ctx, b.dir, version); err != nil {
			return err
		}
	}
	return nil
}

// measureAll goes round the scenarios, so that a slow spell of the machine falls on all alike.
// Only the first round has the minutes at rest.
func (b *bench) measureAll(ctx context.Context, chosen []scenario, brief bool) (results, error) {
	runs, medians := map[string][]result{}, results{}
	for round := range max(b.rounds, 1) {
		for _, s := range chosen {
			s.thorough = s.thorough && !brief && round == 0
			log.Printf("Measuring %s", s.name)
			run, err := b.measure(ctx, s)
			if err != nil {
				return medians, fmt.Errorf("%s: %w", s.name, err)
			}
			log.Printf("Install: %s. Upgrade: %s", run.install, run.upgrade)
			runs[s.name] = append(runs[s.name], run)
			medians[s.name] = medianOf(runs[s.name])
		}
	}
	return medians, nil
}

// measure gives each scenario a new cluster, so that none pays for what another left.
func (b *bench) measure(ctx context.Context, s scenario) (result result, err error) {
	env, err := harness.StartEnv(ctx, cluster.Options{})
	if err != nil {
		return result, err
	}
	defer env.Stop()
	server, err := discovery.NewDiscoveryClientForConfigOrDie(env.Config).ServerVersion()
	if err != nil {
		return result, err
	}
	b.kubernetes = server.GitVersion
	defer func() { _ = os.RemoveAll(filepath.Join(b.dir, s.name)) }() // The next round writes its charts anew.
	r := &trial{bench: b, scenario: s, Env: env}
	if err := r.prepare(ctx); err != nil {
		return result, err
	}
	return s.contender(r, ctx)
}
