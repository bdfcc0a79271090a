package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/analysis/rbac"
	"github.com/refit-operator/refit/internal/cli/releases"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/kube/object"
)

type rbacFlags struct {
	rendering
	versions []string
	account  string
}

func newRBACCommand() *cobra.Command {
	var flags rbacFlags
	cmd := &cobra.Command{
		Use:   "rbac (NAME | -f FILE)",
		Short: "Print the least ServiceAccount and roles that a release needs",
		Long: `Print a ServiceAccount and the least roles with which a release installs, upgrades and uninstalls.
They cover its objects, hooks, lookups and handovers. A cluster, if one is configured, gives its APIs,
what valuesFrom names, and the objects that the release has now and may have to prune.`,
		Example: `  refit rbac -f release.yaml | kubectl apply -f -
  refit rbac web --version 2.0.0     # for what runs now, and for the upgrade to come`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.with(cmd, args, func(bench workbench) error { return flags.run(cmd, bench) })
		},
	}
	flags.bind(cmd)
	cmd.Flags().StringSliceVar(&flags.versions, "version", nil, "cover these chart versions too")
	cmd.Flags().StringVar(&flags.account, "service-account", "", "the ServiceAccount's name (default: spec.serviceAccountName, or NAME-installer)")
	return cmd
}

func (f *rbacFlags) run(cmd *cobra.Command, bench workbench) error {
	// A first look finds the CRDs of all releases, as one may use another's kinds.
	var kinds rbac.Needs
	if len(bench.Releases) > 1 {
		for _, release := range bench.Releases {
			if err := kinds.AddRelease(cmd.Context(), bench.Renderer, release, f.versions...); err != nil {
				return bench.Explain(release, err)
			}
		}
	}
	// A release that is given twice, as at two versions, gets one set of roles for both.
	var distinct []*v1alpha1.ChartRelease
	all := map[object.Owner]*rbac.Needs{}
	for _, release := range bench.Releases {
		owner := releases.Owner(release)
		if all[owner] == nil {
			all[owner], distinct = &rbac.Needs{}, append(distinct, release)
		}
		needs := all[owner]
		needs.LearnFrom(&kinds)
		if err := f.addCluster(cmd, bench, release, needs); err != nil {
			return err
		}
		if err := needs.AddRelease(cmd.Context(), bench.Renderer, release, f.versions...); err != nil {
			return bench.Explain(release, err)
		}
		addAdopted(cmd, bench, release, needs)
		needs.WarnOfNames(bench.Secrets.CleanName)
	}
	var documents []document
	for _, release := range distinct {
		needs := all[releases.Owner(release)]
		account := cmp.Or(f.account, release.Spec.ServiceAccountName, release.Name+"-installer")
		documents = append(documents, documentsOf(needs.Objects(release.Namespace, account, release.Name))...)
		if warn(cmd, needs.Warnings...); isRemote(release) {
			warn(cmd, fmt.Sprintf("%s targets another cluster: apply this there, and give its kubeconfig a token of %s", release.Name, account))
		} else if account != release.Spec.ServiceAccountName {
			warn(cmd, fmt.Sprintf("to use the ServiceAccount, set spec.serviceAccountName: %s in %s", account, release.Name))
		}
	}
	return f.format.writeObjects(cmd, documents)
}

// addCluster gives needs the cluster's APIs, and a release from a file the status of the one that runs.
func (f *rbacFlags) addCluster(cmd *cobra.Command, bench workbench, release *v1alpha1.ChartRelease, needs *rbac.Needs) error {
	if bench.cluster == nil {
		return nil
	}
	if !isRemote(release) {
		needs.APIs = bench.cluster.APIs()
	}
	client, err := f.releases()
	if err != nil {
		return err
	}
	running, err := client.Get(cmd.Context(), release.Namespace, release.Name)
	if err == nil {
		release.Status = running.Status
	} else if !errors.Is(err, releases.ErrNotFound) {
		return fmt.Errorf("%w; to do without the cluster, pass --offline", err)
	}
	return nil
}

func addAdopted(cmd *cobra.Command, bench workbench, resource *v1alpha1.ChartRelease, needs *rbac.Needs) {
	if !release.Of(resource, nil).Adopts() || len(resource.Status.History) > 0 {
		return
	}
	err := errors.New("its cluster was not asked")
	if bench.cluster != nil && !isRemote(resource) {
		err = needs.AddAdopted(cmd.Context(), bench.cluster.As(""), resource)
	}
	if err != nil {
		warn(cmd, fmt.Sprintf("%s may have to prune objects of the Helm release, which are not covered (%v): pass the version that Helm runs as --version", resource.Name, err))
	}
}

func isRemote(release *v1alpha1.ChartRelease) bool {
	return release.Spec.Target != nil && release.Spec.Target.KubeconfigSecretRef != nil
}
