package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/refit-operator/refit/internal/analysis/offline"
	"github.com/refit-operator/refit/internal/chart/sandbox"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/cli/eject"
)

type ejectFlags struct {
	connection
	catalogDirs
	dryRun, noOperator bool
	storageNamespace   string
}

func newEjectCommand() *cobra.Command {
	var flags ejectFlags
	cmd := &cobra.Command{
		Use:   "eject NAME",
		Short: "Hand a release to Helm, and remove its ChartRelease",
		Long: `Write Helm's record of a deployed release, give its objects and their fields to Helm, and remove the ChartRelease.
No pod restarts. It says what the next helm upgrade would change. If it is interrupted, run it again.`,
		Example: `  refit eject web --dry-run
  refit eject web`,
		Args: takes(1, "the name of one ChartRelease"), ValidArgsFunction: flags.completeReleases,
		RunE: flags.run,
	}
	flags.connection.bind(cmd)
	flags.catalogDirs.bind(cmd)
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "only say what the next helm upgrade would change")
	cmd.Flags().BoolVar(&flags.noOperator, "no-operator", false, "do the operator's part too; only if none runs")
	cmd.Flags().StringVar(&flags.storageNamespace, "storage-namespace", "", "where Helm's record goes; the default is spec.target.storageNamespace, or else the target namespace")
	return cmd
}

func (f *ejectFlags) run(cmd *cobra.Command, args []string) error {
	catalog, err := f.catalog(cmd)
	if err != nil {
		return err
	}
	cluster, err := f.cluster(cmd)
	if err != nil {
		return err
	}
	pool := sandbox.NewPool(1)
	defer pool.Close()
	ejector := eject.Ejector{
		Cluster: cluster, Namespace: f.namespace(), Name: releaseNameIn(args[0]), StorageNamespace: f.storageNamespace, DryRun: f.dryRun, NoOperator: f.noOperator,
		Renderer: &offline.Renderer{Catalog: catalog, Repositories: source.NewRepositories(source.Options{}), RenderUntrusted: pool.Render, Input: cluster.As("").Get},
		Warn:     func(warning string) { warn(cmd, warning) },
	}
	result, err := ejector.Eject(cmd.Context())
	if err != nil {
		return fmt.Errorf("ejecting %s: %w", args[0], err)
	}
	out := console.New(cmd.OutOrStdout())
	out.Block(console.Plain, "", result)
	return out.Err()
}
