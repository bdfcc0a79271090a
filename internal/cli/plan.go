package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/internal/chart/sandbox"
	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/cli/plan"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/version"
	"github.com/refit-operator/refit/internal/watches"
)

type planFlags struct {
	subject
	version, selector  string
	watchesFile        string
	all, allNamespaces bool
	diff, summary      bool
}

func newPlanCommand() *cobra.Command {
	var flags planFlags
	cmd := &cobra.Command{
		Use:   "plan (NAME | -f FILE | --all)",
		Short: "Show what the operator would change, and change nothing",
		Long: `Show what would be created, updated, recreated, pruned or rejected, and which hooks would run.
The operator's own planner decides, by reads and dry runs. Secret values are masked.

It exits with 0 for no change, 1 for changes, and 2 for an error or a rejection.`,
		Example: `  refit plan -f release.yaml              # before kubectl apply
  refit plan web --version 1.0.1          # a running release, at another version
  refit plan --all --charts-dir ./charts  # this binary and catalog as the new operator`,
		RunE: flags.run,
	}
	flags.bind(cmd)
	cmd.Flags().StringVar(&flags.version, "version", "", "plan for this chart version")
	cmd.Flags().BoolVar(&flags.all, "all", false, "plan every release of the cluster, or of the namespace that -n gives")
	cmd.Flags().BoolVarP(&flags.allNamespaces, "all-namespaces", "A", false, "plan every release of the cluster")
	cmd.Flags().StringVarP(&flags.selector, "selector", "l", "", "with --all, plan only the releases with these labels")
	cmd.Flags().StringVar(&flags.watchesFile, "watches-file", "", "with --all or -f, plan the resources of the kinds that this file lists")
	cmd.Flags().BoolVar(&flags.diff, "diff", false, "show the changed fields of every object, also of CRDs and with --all")
	cmd.Flags().BoolVar(&flags.summary, "summary", false, "show only each release's counts, recreates, gaps and rejections")
	cmd.MarkFlagsMutuallyExclusive("diff", "summary")
	return cmd
}

func (f *planFlags) run(cmd *cobra.Command, args []string) error {
	makeReport, text, level := f.planGiven, (*plan.Report).Print, plan.FoldCRDs
	if f.all || f.allNamespaces {
		makeReport, text, level = f.planFleet, (*plan.Report).PrintFleet, plan.NoFields
	}
	if f.diff {
		level = plan.AllFields
	} else if f.summary {
		level = plan.Summary
	}
	pool := sandbox.NewPool(renderWorkers)
	defer pool.Close()
	report, err := makeReport(cmd, args, plan.Options{Name: operatorName, Version: version.Version, RenderUntrusted: pool.Render, ImageMirrors: f.mirrors})
	if err != nil {
		return err
	}
	switch err := f.format.write(cmd, report, func(out *console.Printer) { text(report, out, level) }); {
	case err != nil:
		return err
	case report.Refused():
		return exitError
	case report.Changed():
		return exitChanges
	default:
		return nil
	}
}

func (f *planFlags) planGiven(cmd *cobra.Command, args []string, options plan.Options) (*plan.Report, error) {
	if f.selector != "" {
		return nil, errors.New("--selector needs --all")
	}
	if f.watchesFile != "" {
		return f.planWatchedFiles(cmd, args, options)
	}
	set, err := f.read(cmd, args)
	if err != nil {
		return nil, err
	}
	// Here the binary stands for the operator that runs, which may well be newer.
	options.Inputs, options.AllowDowngrade = set.Inputs, true
	previewer, err := f.previewer(cmd, options)
	if err != nil {
		return nil, err
	}
	if len(f.files) == 0 && f.version == "" {
		return previewer.Stored(cmd.Context(), release.Of(set.Releases[0], nil)), nil
	}
	pin(set.Releases, f.version)
	return previewer.Edits(cmd.Context(), set.Releases...), nil
}

func (f *planFlags) planFleet(cmd *cobra.Command, args []string, options plan.Options) (*plan.Report, error) {
	if len(args)+len(f.files) > 0 || f.version != "" {
		return nil, errors.New("--all plans releases as they are: it takes no name, -f or --version")
	}
	namespace := ""
	if f.namespaceGiven() && !f.allNamespaces {
		namespace = f.namespace()
	}
	if f.watchesFile != "" {
		return f.planWatched(cmd, namespace, options)
	}
	client, err := f.releases()
	if err != nil {
		return nil, err
	}
	found, err := client.List(cmd.Context(), namespace, f.selector)
	if err != nil {
		return nil, err
	}
	previewer, err := f.previewer(cmd, options)
	if err != nil {
		return nil, err
	}
	stored := make([]*release.Release, len(found))
	for i := range found {
		stored[i] = found[i].Release
	}
	return previewer.Stored(cmd.Context(), stored...), nil
}

func (f *planFlags) planWatched(cmd *cobra.Command, namespace string, options plan.Options) (*plan.Report, error) {
	watched, err := watches.Load(f.watchesFile)
	if err != nil {
		return nil, err
	}
	selector, err := labels.Parse(f.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	previewer, err := f.previewer(cmd, asVendor(options))
	if err != nil {
		return nil, err
	}
	return previewer.Watched(cmd.Context(), watched, namespace, selector)
}

func (f *planFlags) planWatchedFiles(cmd *cobra.Command, args []string, options plan.Options) (*plan.Report, error) {
	if len(f.files) == 0 || len(args) > 0 || f.version != "" {
		return nil, errors.New("--watches-file needs --all or -f FILE, and takes no name or --version")
	}
	watched, err := watches.Load(f.watchesFile)
	if err != nil {
		return nil, err
	}
	var kinds []schema.GroupKind
	for _, watch := range watched {
		kinds = append(kinds, watch.Kind.GroupKind())
	}
	set, err := f.readFiles(cmd, kinds...)
	if err != nil {
		return nil, err
	}
	options.Inputs, options.AllowDowngrade = set.Inputs, true
	forReleases, err := f.previewer(cmd, options)
	if err != nil {
		return nil, err
	}
	report := forReleases.Edits(cmd.Context(), set.Releases...)
	forVendors, err := f.previewer(cmd, asVendor(options))
	if err != nil {
		return nil, err
	}
	report.Releases = append(report.Releases, forVendors.WatchedEdits(cmd.Context(), watched, set.Vendors).Releases...)
	return report, nil
}

// asVendor names the operator as a packed one's image does.
func asVendor(options plan.Options) plan.Options {
	options.Name, options.Version = cmp.Or(os.Getenv(watches.EnvOperatorName), options.Name), cmp.Or(os.Getenv(watches.EnvOperatorVersion), options.Version)
	return options
}

func (f *planFlags) previewer(cmd *cobra.Command, options plan.Options) (*plan.Previewer, error) {
	config, err := f.config()
	if err != nil {
		return nil, err
	}
	if options.Catalog, err = f.catalog(cmd); err != nil {
		return nil, err
	}
	return plan.New(cmd.Context(), config, options)
}
