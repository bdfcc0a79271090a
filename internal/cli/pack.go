package cli

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/pack"
)

func newPackCommand() *cobra.Command {
	var options pack.Options
	cmd := &cobra.Command{
		Use:   "pack CONFIG",
		Short: "Turn a chart into an operator with a kind of its own",
		Long: `Turn one or more versions of a chart into an operator with a kind of its own.

It writes a CRD, the permissions that the charts need, plain manifests, an OLM bundle and
a catalog, and on request builds the images. It needs no cluster and no container engine.
Given the previous release, it says what the upgrade will recreate or reject.`,
		Example: `  refit pack pack.yaml --push
  refit pack pack.yaml --previous dist/1.0.0 --push --pin`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := pack.LoadConfig(args[0])
			if err != nil {
				return err
			}
			options.Output = cmp.Or(options.Output, filepath.Join("dist", config.Version))
			report, err := pack.Pack(cmd.Context(), config, options)
			if err != nil {
				return err
			}
			out := console.New(cmd.OutOrStdout())
			out.Line(console.Bold, "Packed %s %s into %s", config.Name, config.Version, options.Output)
			for _, line := range report.Lines() {
				out.Line(console.Plain, "%s", line)
			}
			warn(cmd, report.Warnings...)
			return out.Err()
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Output, "output", "", "the directory to write (default: dist/VERSION)")
	flags.StringVar(&options.Previous, "previous", "", "the directory of the previous release, which this one follows in the catalog")
	flags.BoolVar(&options.Push, "push", false, "build the images and push them to the registry")
	flags.BoolVar(&options.Layout, "layout", false, "build the images and write them as OCI layouts, in the directory images of the output")
	flags.BoolVar(&options.Pin, "pin", false, "name images by digest: the charts' as their registries have them, and those that are built")
	return cmd
}
