package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/refit-operator/refit/internal/analysis/check"
	"github.com/refit-operator/refit/internal/analysis/offline"
	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/cli/releasefile"
	"github.com/refit-operator/refit/pkg/render"
)

type checkFlags struct {
	input                 render.Input
	files, sets, accepted []string
	strict                bool
	format                outputFormat
}

func newCheckCommand() *cobra.Command {
	var flags checkFlags
	cmd := &cobra.Command{
		Use:   "check OLD NEW",
		Short: "Find the immutable fields that change between two versions of a chart",
		Long: `Render two charts, with no cluster, and list the immutable fields that differ. Each is a directory, a .tgz file, or REPOSITORY/NAME:VERSION.
It also lists renames and changes of kind, and warns of version labels in selectors, which would make every later upgrade change one.

It exits with 0 if no immutable field changes, 1 if one does, and 2 for an error.`,
		Example: `  refit check web-1.4.0.tgz ./web
  refit check oci://registry.example.com/team/web:1.4.0 ./web --accept Deployment/rel-web:spec.selector
  refit check old/ new/ -f ci/values.yaml --set persistence.enabled=true --strict`,
		Args: takes(2, "the old and the new chart"),
		RunE: flags.run,
	}
	set := cmd.Flags()
	set.StringArrayVarP(&flags.files, "values", "f", nil, "a values file for both versions, or - for standard input; may be repeated")
	set.StringArrayVar(&flags.sets, "set", nil, "values in Helm's form key=value; may be repeated")
	set.StringVar(&flags.input.Release.Name, "release-name", "rel", "what templates see as .Release.Name")
	set.StringVarP(&flags.input.Release.Namespace, "namespace", "n", "default", "what templates see as .Release.Namespace")
	set.StringArrayVar(&flags.accepted, "accept", nil, "a known change that is no reason to exit with 1, as KIND/NAME or KIND/NAME:FIELD; may be repeated")
	set.BoolVar(&flags.strict, "strict", false, "exit with 1 for a warning too")
	bindCapabilities(cmd, &flags.input.Capabilities)
	flags.format.bind(cmd)
	return cmd
}

func bindCapabilities(cmd *cobra.Command, capabilities *render.Capabilities) {
	cmd.Flags().StringVar(&capabilities.KubeVersion, "kube-version", "", "the Kubernetes version that templates see")
	cmd.Flags().StringSliceVar(&capabilities.APIVersions, "api-versions", nil, "APIs that templates see besides the usual, such as monitoring.coreos.com/v1")
}

func (f *checkFlags) run(cmd *cobra.Command, args []string) error {
	old, err := offline.OpenChart(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	next, err := offline.OpenChart(cmd.Context(), args[1])
	if err != nil {
		return err
	}
	if f.input.Values, err = f.values(cmd); err != nil {
		return err
	}
	f.input.Capabilities = offline.WithUsualAPIs(f.input.Capabilities)
	report, err := check.Charts(cmd.Context(), old, next, f.input)
	if err != nil {
		return err
	}
	report.Accept(f.accepted)
	if err := f.format.write(cmd, report, func(out *console.Printer) { printCheck(out, report) }); err != nil {
		return err
	}
	if report.HasUnaccepted() || (f.strict && len(report.Warnings) > 0) {
		return exitChanges
	}
	return nil
}

func (f *checkFlags) values(cmd *cobra.Command) (map[string]any, error) {
	merged := map[string]any{}
	for _, path := range f.files {
		content, err := releasefile.Bytes(path, cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		values, err := render.ParseValues(content)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		merged = render.MergeValues(merged, values)
	}
	for _, assignment := range f.sets {
		if err := strvals.ParseInto(assignment, merged); err != nil {
			return nil, fmt.Errorf("--set: %w", err)
		}
	}
	return merged, nil
}
