package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/refit-operator/refit/internal/cli/history"
)

type historyFlags struct {
	connection
	format outputFormat
}

func newHistoryCommand() *cobra.Command {
	var flags historyFlags
	cmd := &cobra.Command{
		Use:   "history [KIND/]NAME [REVISION [REVISION]]",
		Short: "List a release's revisions, show the values of one, or compare two",
		Example: `  refit history web        # each with its chart, time, outcome and cause
  refit history web 3      # its values, with those from Secrets masked
  refit history web 2 3    # the values and objects that differ`,
		Args: takesBetween(1, 3, "a release's name, and at most two revisions"), ValidArgsFunction: flags.completeReleases,
		RunE: flags.run,
	}
	flags.bind(cmd)
	flags.format.bind(cmd)
	return cmd
}

func (f *historyFlags) run(cmd *cobra.Command, args []string) error {
	numbers, err := revisionNumbers(args[1:])
	if err != nil {
		return err
	}
	_, found, err := f.find(cmd, args[0])
	if err != nil {
		return err
	}
	cluster, err := f.cluster(cmd)
	if err != nil {
		return err
	}
	report, err := history.Of(cmd.Context(), cluster.As(""), found.Release, numbers)
	if err != nil {
		return err
	}
	return f.format.write(cmd, report, report.Print)
}

func revisionNumbers(args []string) (numbers []int32, _ error) {
	for _, arg := range args {
		number, err := strconv.ParseInt(arg, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("%q is not a revision's number: `refit history NAME` lists them", arg)
		}
		numbers = append(numbers, int32(number))
	}
	return numbers, nil
}
