package cli

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/cli/releases"
	"github.com/refit-operator/refit/internal/cli/status"
)

// childPoll is how often --watch reads a release's children, whose changes need not show in its status.
const childPoll = 3 * time.Second

type statusFlags struct {
	connection
	allNamespaces, watch bool
	selector             string
	format               outputFormat
}

type printable interface{ Print(*console.Printer) }

func newStatusCommand() *cobra.Command {
	var flags statusFlags
	cmd := &cobra.Command{
		Use:   "status [[KIND/]NAME]",
		Short: "Show the fleet and its rollouts, or one release in depth",
		Long: `Without a name, list releases and the progress of fleet rollouts. With one, show that release's
objects with their health, drift, other field managers and handover, its history and notes, and what to do next.`,
		Example: `  refit status -A
  refit status web --watch`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: flags.completeReleases,
		RunE: flags.run,
	}
	flags.bind(cmd)
	flags.format.bind(cmd)
	cmd.Flags().BoolVarP(&flags.allNamespaces, "all-namespaces", "A", false, "list the releases of all namespaces")
	cmd.Flags().StringVarP(&flags.selector, "selector", "l", "", "list only the releases with these labels")
	cmd.Flags().BoolVarP(&flags.watch, "watch", "w", false, "show it again after each change")
	return cmd
}

func (f *statusFlags) run(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && (f.allNamespaces || f.selector != "") {
		return errors.New("a name cannot be combined with --all-namespaces or --selector")
	}
	client, err := f.releases()
	if err != nil {
		return err
	}
	if len(args) > 0 {
		return f.showRelease(cmd, client, args[0])
	}
	namespace, every := f.namespace(), time.Duration(0)
	if f.allNamespaces {
		namespace = ""
	}
	fleet, err := client.Fleet(cmd.Context(), namespace, f.selector)
	if err != nil {
		return err
	}
	show := f.shower(cmd, func() (printable, error) {
		found, err := fleet.List(cmd.Context())
		return status.OfFleet(found), err
	})
	if !f.watch {
		return show()
	}
	if fleet.HasVendors() {
		every = childPoll
	}
	return client.Follow(cmd.Context(), namespace, "", f.selector, every, show)
}

func (f *statusFlags) showRelease(cmd *cobra.Command, client releases.Client, reference string) error {
	found, err := client.Find(cmd.Context(), f.namespace(), reference)
	if err != nil {
		return err
	}
	cluster, err := f.cluster(cmd)
	if err != nil {
		return err
	}
	show := f.shower(cmd, func() (printable, error) {
		now, err := client.Reload(cmd.Context(), found)
		if err != nil {
			return nil, err
		}
		// An upgrade may bring kinds of its own.
		err = cluster.Discover(childPoll)
		return status.OfRelease(cmd.Context(), cluster, now), err
	})
	if !f.watch {
		return show()
	}
	return client.Follow(cmd.Context(), found.Owner.Namespace, found.Owner.Name, "", childPoll, show)
}

// shower returns a function that prints what read returns, unless that is the same as the last time.
func (f *statusFlags) shower(cmd *cobra.Command, read func() (printable, error)) func() error {
	var last printable
	return func() error {
		now, err := read()
		if err != nil || cmd.Context().Err() != nil || reflect.DeepEqual(now, last) {
			return err
		}
		switch out := cmd.OutOrStdout(); {
		case f.watch && f.format == "" && console.IsTerminal(out):
			fmt.Fprint(out, "\x1b[H\x1b[2J") // Clear the screen.
		case last != nil && f.format == formatYAML:
			fmt.Fprintln(out, "---")
		case last != nil && f.format == "":
			fmt.Fprintln(out)
		}
		last = now
		return f.format.write(cmd, now, now.Print)
	}
}
