package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/cli/adopt"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/netguard"
)

type adoptFlags struct {
	connection
	catalogDirs
	request      adopt.Request
	format       outputFormat
	all          bool
	repositories map[string]string
}

func newAdoptCommand() *cobra.Command {
	var flags adoptFlags
	cmd := &cobra.Command{
		Use:   "adopt (HELM-RELEASE | -A)",
		Short: "Print the ChartRelease that takes over a Helm release",
		Long: `Print the ChartRelease that takes over a Helm release, with its chart, version and values.
Nothing changes until you apply it.`,
		Example: `  refit adopt web --repository oci://registry.example.com/charts > web.yaml
  refit plan -f web.yaml
  refit adopt -A --chart-repository shop=https://charts.example.com --values-secret values`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: flags.run,
	}
	flags.connection.bind(cmd)
	flags.catalogDirs.bind(cmd)
	flags.format.bind(cmd)
	cmd.Flags().StringVar(&flags.request.Repository, "repository", "", "the oci:// or https:// repository of the chart (default: the operator's catalog)")
	cmd.Flags().StringVar(&flags.request.ServiceAccount, "service-account", "", "the ServiceAccount whose permissions the release will have")
	cmd.Flags().StringVar(&flags.request.ValuesSecret, "values-secret", "", "put the values in a Secret of this name, which with -A follows the release's name and a dash")
	cmd.Flags().BoolVarP(&flags.all, "all-namespaces", "A", false, "print one for each Helm release of the cluster")
	cmd.Flags().StringToStringVar(&flags.repositories, "chart-repository", nil, "CHART=URL gives the repository of one chart, in place of --repository; may be repeated")
	return cmd
}

func (f *adoptFlags) run(cmd *cobra.Command, args []string) (err error) {
	if f.all == (len(args) == 1) {
		return errors.New("give the name of one Helm release, or -A; see `" + cmd.CommandPath() + " --help`")
	}
	if _, err := netguard.ParseRepository(f.request.Repository); f.request.Repository != "" && err != nil {
		return fmt.Errorf("--repository: %w", err)
	}
	for chart, repository := range f.repositories {
		if _, err := netguard.ParseRepository(repository); err != nil {
			return fmt.Errorf("--chart-repository for %s: %w", chart, err)
		}
	}
	if f.request.Catalog, err = f.catalog(cmd); err != nil {
		return err
	}
	cluster, err := f.cluster(cmd)
	if err != nil {
		return err
	}
	if f.all {
		return f.adoptAll(cmd, cluster.As(""))
	}
	name := types.NamespacedName{Namespace: f.namespace(), Name: args[0]}
	helm, err := helmstorage.Find(cmd.Context(), cluster.As(""), name.Namespace, name.Name)
	if err != nil {
		return err
	}
	if helm == nil {
		return fmt.Errorf("the namespace %s has no Helm release %s: `helm list --all-namespaces` shows those there are", name.Namespace, name.Name)
	}
	request := f.requestFor(name, helm)
	objects, err := request.Objects(helm)
	if err != nil {
		return err
	}
	warn(cmd, request.Warnings(helm)...)
	return f.format.writeObjects(cmd, documentsOf(objects))
}

// adoptAll prints what it can, and then fails if a record could not be read.
func (f *adoptFlags) adoptAll(cmd *cobra.Command, client kube.Client) error {
	names, err := helmstorage.Names(cmd.Context(), client)
	if err != nil {
		return err
	}
	var all []runtime.Object
	var unread error
	for _, name := range names {
		helm, err := helmstorage.Find(cmd.Context(), client, name.Namespace, name.Name)
		switch {
		case helm == nil:
			unread = errors.Join(unread, err)
			continue
		case helm.IsFluxs():
			warn(cmd, name.String()+" is skipped, as Flux made it: use `refit convert`, or name it to adopt it all the same")
			continue
		case helm.Controller != nil:
			warn(cmd, fmt.Sprintf("%s is skipped, as it belongs to %s %s", name, helm.Controller.Kind, helm.Controller.Name))
			continue
		}
		request := f.requestFor(name, helm)
		objects, err := request.Objects(helm)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, warning := range request.Warnings(helm) {
			warn(cmd, name.String()+": "+warning)
		}
		all = append(all, objects...)
	}
	if len(names) == 0 {
		warn(cmd, "the cluster has no Helm release")
	}
	return cmp.Or(f.format.writeObjects(cmd, documentsOf(all)), unread)
}

func (f *adoptFlags) requestFor(name types.NamespacedName, helm *helmstorage.Release) adopt.Request {
	request := f.request
	request.Namespace, request.Name = name.Namespace, name.Name
	request.Repository = cmp.Or(f.repositories[helm.Chart.Metadata.Name], request.Repository)
	if f.all && request.ValuesSecret != "" {
		request.ValuesSecret = name.Name + "-" + request.ValuesSecret
	}
	return request
}
