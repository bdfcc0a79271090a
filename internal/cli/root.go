// Package cli is the refit command.
package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/refit-operator/refit/internal/version"
)

const exitError = 2

// Main runs the command line in args, and returns the exit code.
func Main(ctx context.Context, args []string) int {
	root := &cobra.Command{
		Use:          "refit",
		Short:        "Install Helm charts and carry them through every upgrade",
		SilenceUsage: true,
	}
	root.AddCommand(newRunCommand(), newVersionCommand())
	root.SetArgs(args[1:])
	if root.ExecuteContext(ctx) != nil {
		return exitError
	}
	return 0
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), version.Version)
			return err
		},
	}
}
