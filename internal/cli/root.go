// Package cli is the refit command. It parses flags and prints; the work is done in other packages.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/version"
)

// exitCode ends a command that has already printed its result.
type exitCode int //nolint:errname // It is a result, not a failure.

const (
	exitChanges    exitCode = 1
	exitFailedTest exitCode = 1
	exitError      exitCode = 2
)

func (exitCode) Error() string { return "see the output above" }

// Streams are a command's input and output.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Main runs the command line in args, and returns the exit code.
func Main(ctx context.Context, args []string) int {
	return Run(ctx, args, Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
}

// Run is Main with other streams.
func Run(ctx context.Context, args []string, streams Streams) int {
	name, args := invocation(args)
	root := newRootCommand(name)
	root.SetArgs(args)
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	err := root.ExecuteContext(ctx)
	if code, decided := errors.AsType[exitCode](err); decided || err == nil {
		return int(code)
	}
	console.New(streams.Err).Block(console.Red, "Error: ", err.Error())
	return int(exitError)
}

// invocation returns the name that the user typed, and the arguments. kubectl
// and oc run the plugin kubectl-refit, and ask kubectl_complete-refit for completions.
func invocation(args []string) (name string, rest []string) {
	host, plugin, isPlugin := strings.Cut(strings.TrimSuffix(filepath.Base(args[0]), ".exe"), "-")
	host, completes := strings.CutSuffix(host, "_complete")
	if rest = slices.Clone(args[1:]); !isPlugin || (host != "kubectl" && host != "oc") {
		return operatorName, rest
	}
	if completes {
		rest = slices.Insert(rest, 0, cobra.ShellCompRequestCmd)
	}
	return host + " " + plugin, rest
}

// takes requires count arguments, and says what they are.
func takes(count int, what string) cobra.PositionalArgs { return takesBetween(count, count, what) }

func takesBetween(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return errors.New("give " + what + "; see `" + cmd.CommandPath() + " --help`")
		}
		return nil
	}
}

func newRootCommand(name string) *cobra.Command {
	root := &cobra.Command{
		Use:   operatorName,
		Short: "Install Helm charts and carry them through every upgrade",
		Example: `  refit plan web --version 1.0.1     # see an upgrade before it happens
  refit status web --watch           # follow it`,
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: name},
		Version:     version.Version, SilenceUsage: true, SilenceErrors: true,
	}
	root.AddCommand(
		newAdoptCommand(),
		newApproveCommand(),
		newCheckCommand(),
		newConvertCommand(),
		newEjectCommand(),
		newHistoryCommand(),
		newPackCommand(),
		newPlanCommand(),
		newRBACCommand(),
		newRenderCommand(),
		newRollbackCommand(),
		newRunCommand(),
		newStatusCommand(),
		newTestCommand(),
		newVersionCommand(),
	)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return errors.New(err.Error() + "; see `" + cmd.CommandPath() + " --help`")
	})
	for _, cmd := range append(root.Commands(), root) {
		cmd.Example = strings.ReplaceAll(cmd.Example, " refit ", " "+name+" ")
	}
	return root
}
