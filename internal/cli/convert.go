package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/cli/convert"
	"github.com/refit-operator/refit/internal/cli/releasefile"
)

type convertFlags struct {
	connection
	files          []string
	recursive, all bool
	format         outputFormat
}

func newConvertCommand() *cobra.Command {
	var flags convertFlags
	cmd := &cobra.Command{
		Use:   "convert (-f PATH | -A)",
		Short: "Print the ChartReleases that take over Flux's HelmReleases",
		Long: `Print a ChartRelease for each HelmRelease whose chart is in a Helm or OCI repository. Nothing changes until you apply them.
Standard error lists each release that cannot be converted, each field whose behaviour differs, and each file that is skipped.
With -o json it prints a report that has all of that.`,
		Example: `  refit convert -f clusters/production -R > releases.yaml
  refit convert -A -o json`,
		Args: takes(0, "no argument, but -f PATH or -A"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: flags.run,
	}
	flags.bind(cmd)
	flags.format.bind(cmd)
	cmd.Flags().StringArrayVarP(&flags.files, "filename", "f", nil, "a file or directory with HelmReleases and their sources, or - for standard input; may be repeated")
	cmd.Flags().BoolVarP(&flags.recursive, "recursive", "R", false, "with -f, read subdirectories too")
	cmd.Flags().BoolVarP(&flags.all, "all-namespaces", "A", false, "read them from the cluster")
	return cmd
}

func (f *convertFlags) run(cmd *cobra.Command, _ []string) error {
	estate, err := f.read(cmd)
	if err != nil {
		return err
	}
	report := estate.Convert()
	report.Print(console.New(cmd.ErrOrStderr()))
	if f.format == formatJSON {
		return f.format.write(cmd, report, nil)
	}
	var documents []document
	for _, release := range report.Releases {
		if release.Object != nil {
			documents = append(documents, document{comment: release.Origin(), content: release.Object})
		}
	}
	return f.format.writeObjects(cmd, documents)
}

func (f *convertFlags) read(cmd *cobra.Command) (*convert.Estate, error) {
	if f.all == (len(f.files) > 0) {
		return nil, errors.New("give either -f PATH or -A; see `" + cmd.CommandPath() + " --help`")
	}
	if !f.all {
		// Not the context's namespace: a file without one usually gets it from kustomize.
		return convert.ReadFiles(releasefile.Reader{Stdin: cmd.InOrStdin(), Namespace: f.overrides.Context.Namespace, Recursive: f.recursive}, f.files...)
	}
	cluster, err := f.cluster(cmd)
	if err != nil {
		return nil, err
	}
	return convert.ReadCluster(cmd.Context(), cluster)
}
