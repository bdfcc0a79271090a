package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/cli/releasefile"
	"github.com/refit-operator/refit/internal/images"
)

// subject holds the flags of a command that works on releases from files, or on one in the cluster.
type subject struct {
	connection
	catalogDirs
	files     []string
	recursive bool
	format    outputFormat
	mirrors   map[string]string
}

func (s *subject) bind(cmd *cobra.Command) {
	s.connection.bind(cmd)
	s.catalogDirs.bind(cmd)
	s.format.bind(cmd)
	cmd.Flags().StringArrayVarP(&s.files, "filename", "f", nil, "a file or directory with ChartReleases, or - for standard input; may be repeated")
	cmd.Flags().BoolVarP(&s.recursive, "recursive", "R", false, "with -f, read subdirectories too")
	cmd.Flags().StringToStringVar(&s.mirrors, "image-mirror", nil, "FROM=TO, as the operator has it; may be repeated")
	cmd.PreRunE = func(*cobra.Command, []string) error { return images.CheckMirrors(s.mirrors) }
	complete(cmd, "filename", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
	cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(1), s.completeReleases
}

// read returns the releases of the files, or the one that args names.
func (s *subject) read(cmd *cobra.Command, args []string) (*releasefile.Set, error) {
	if (len(args) == 0) == (len(s.files) == 0) {
		return nil, errors.New("give either a release's name or -f FILE; see `" + cmd.CommandPath() + " --help`")
	}
	if len(s.files) > 0 {
		return s.readFiles(cmd)
	}
	client, err := s.releases()
	if err != nil {
		return nil, err
	}
	release, err := client.Get(cmd.Context(), s.namespace(), releaseNameIn(args[0]))
	if _, notThere := os.Stat(args[0]); err != nil && notThere == nil {
		err = fmt.Errorf("%w. To read the file of that name, pass -f %s", err, args[0])
	}
	return &releasefile.Set{Releases: []*v1alpha1.ChartRelease{release}}, err
}

// readFiles also reads the resources of vendors' kinds, and says what it skips.
func (s *subject) readFiles(cmd *cobra.Command, vendors ...schema.GroupKind) (*releasefile.Set, error) {
	return releasefile.Reader{
		Stdin: cmd.InOrStdin(), Namespace: s.namespace(), Enforce: s.namespaceGiven(), Recursive: s.recursive, Vendors: vendors,
		Skipped: func(note string) { warn(cmd, note) },
	}.Read(s.files...)
}

// releaseNameIn also takes kubectl's form, chartrelease/NAME.
func releaseNameIn(arg string) string {
	if kind, name, found := strings.Cut(arg, "/"); found && strings.HasPrefix(strings.ToLower(kind), "chartrelease") {
		return name
	}
	return arg
}

// catalogDirs is the flag --charts-dir.
type catalogDirs struct{ dirs []string }

func (c *catalogDirs) bind(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&c.dirs, "charts-dir", nil, "a tree of charts to add to the built-in catalog, as for the operator; may be repeated")
	complete(cmd, "charts-dir", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
}

func (c *catalogDirs) catalog(cmd *cobra.Command) (*source.Catalog, error) {
	trees, err := catalogTrees(c.dirs)
	if err != nil {
		return nil, err
	}
	catalog, err := source.NewCatalog(trees...)
	if err != nil {
		return nil, err
	}
	for _, problem := range catalog.Problems() {
		warn(cmd, problem.Error())
	}
	return catalog, nil
}

// pin makes releases ask for a version, unless that is empty.
func pin(releases []*v1alpha1.ChartRelease, version string) {
	for _, release := range releases {
		if version != "" {
			release.Spec.Management, release.Spec.Version, release.Spec.VersionRange = v1alpha1.ManagementManual, version, ""
		}
	}
}
