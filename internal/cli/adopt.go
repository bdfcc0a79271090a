package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/cli/adopt"
	"github.com/refit-operator/refit/internal/netguard"
)

type adoptFlags struct {
	connection
	catalogDirs
	request adopt.Request
	format  outputFormat
}

func newAdoptCommand() *cobra.Command {
	var flags adoptFlags
	cmd := &cobra.Command{
		Use:   "adopt HELM-RELEASE",
		Short: "Print the ChartRelease that takes over a Helm release",
		Long: `Print the ChartRelease that takes over a Helm release, with its chart, version and values.
Nothing changes until you apply it.`,
		Example: `  refit adopt web --repository oci://registry.example.com/charts > web.yaml
  refit plan -f web.yaml`,
		Args: takes(1, "the name of one Helm release"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: flags.run,
	}
	flags.connection.bind(cmd)
	flags.catalogDirs.bind(cmd)
	flags.format.bind(cmd)
	cmd.Flags().StringVar(&flags.request.Repository, "repository", "", "the oci:// or https:// repository of the chart (default: the operator's catalog)")
	cmd.Flags().StringVar(&flags.request.ServiceAccount, "service-account", "", "the ServiceAccount whose permissions the release will have")
	cmd.Flags().StringVar(&flags.request.ValuesSecret, "values-secret", "", "put the values in a Secret of this name")
	return cmd
}

func (f *adoptFlags) run(cmd *cobra.Command, args []string) (err error) {
	request := f.request
	request.Namespace, request.Name = f.namespace(), args[0]
	if _, err := netguard.ParseRepository(request.Repository); request.Repository != "" && err != nil {
		return fmt.Errorf("--repository: %w", err)
	}
	if request.Catalog, err = f.catalog(cmd); err != nil {
		return err
	}
	cluster, err := f.cluster(cmd)
	if err != nil {
		return err
	}
	helm, err := helmstorage.Find(cmd.Context(), cluster.As(""), request.Namespace, request.Name)
	if err != nil {
		return err
	}
	if helm == nil {
		return fmt.Errorf("the namespace %s has no Helm release %s: `helm list --all-namespaces` shows those there are", request.Namespace, request.Name)
	}
	objects, err := request.Objects(helm)
	if err != nil {
		return err
	}
	warn(cmd, request.Warnings(helm)...)
	return f.format.writeObjects(cmd, documentsOf(objects))
}
