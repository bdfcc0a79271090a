package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/refit-operator/refit/internal/console"
	"github.com/refit-operator/refit/internal/preview"
	"github.com/refit-operator/refit/internal/releasefile"
	"github.com/refit-operator/refit/internal/sandbox"
	"github.com/refit-operator/refit/internal/version"
)

type planFlags struct {
	subject
	version, selector  string
	all, allNamespaces bool
	diff               bool
}

func newPlanCommand() *cobra.Command {
	var flags planFlags
	cmd := &cobra.Command{
		Use:   "plan (NAME | -f FILE | --all)",
		Short: "Show what the operator would change, and change nothing",
		Long: `Show what would be created, updated, recreated, pruned or refused, and which hooks would run.
The operator's own planner decides, by reads and dry runs. Secret values are masked.

It exits with 0 for no change, 1 for changes, and 2 for an error or a refusal.`,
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
	cmd.Flags().BoolVar(&flags.diff, "diff", false, "with --all, show the changed fields too")
	return cmd
}

func (f *planFlags) run(cmd *cobra.Command, args []string) error {
	f.all = f.all || f.allNamespaces
	set, err := f.find(cmd, args)
	if err != nil {
		return err
	}
	report, err := f.plan(cmd, set)
	if err != nil {
		return err
	}
	text := report.Print
	if f.all {
		text = func(out *console.Printer) { report.PrintFleet(out, f.diff) }
	}
	switch err := f.format.write(cmd, report, text); {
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

func (f *planFlags) find(cmd *cobra.Command, args []string) (*releasefile.Set, error) {
	switch {
	case !f.all && f.selector != "":
		return nil, errors.New("--selector needs --all")
	case !f.all:
		return f.read(cmd, args)
	case len(args)+len(f.files) > 0 || f.version != "":
		return nil, errors.New("--all plans releases as they are: it takes no name, -f or --version")
	}
	client, err := f.releases()
	if err != nil {
		return nil, err
	}
	namespace := ""
	if f.namespaceGiven() && !f.allNamespaces {
		namespace = f.namespace()
	}
	found, err := client.List(cmd.Context(), namespace, f.selector)
	return &releasefile.Set{Releases: found}, err
}

func (f *planFlags) plan(cmd *cobra.Command, set *releasefile.Set) (*preview.Report, error) {
	config, err := f.config()
	if err != nil {
		return nil, err
	}
	catalog, err := f.catalog(cmd)
	if err != nil {
		return nil, err
	}
	pool := sandbox.NewPool(renderWorkers)
	defer pool.Close()
	previewer, err := preview.New(cmd.Context(), config, preview.Options{
		Name: operatorName, Version: version.Version, Catalog: catalog, RenderUntrusted: pool.Render, Inputs: set.Inputs,
		AllowDowngrade: !f.all, // Only with --all does this binary stand for the operator to come.
	})
	if err != nil {
		return nil, err
	}
	if len(f.files) == 0 && f.version == "" {
		return previewer.Stored(cmd.Context(), set.Releases...), nil
	}
	pin(set.Releases, f.version)
	return previewer.Edits(cmd.Context(), set.Releases...), nil
}
