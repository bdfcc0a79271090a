package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli/approve"
	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/cli/releases"
)

type approveFlags struct {
	connection
	selector           string
	allNamespaces, yes bool
}

func newApproveCommand() *cobra.Command {
	var flags approveFlags
	cmd := &cobra.Command{
		Use:   "approve ([KIND/]NAME | -l SELECTOR | -A)",
		Short: "Show the upgrades that wait for approval, and approve them",
		Long: `Show the plan of each upgrade that waits for approval, and ask whether it may begin. Equal plans are asked for together.
It sets the annotation ` + v1alpha1.AnnotationApprove + ` to the id of the plan that it showed. If the plan changes, that does not approve the new one.

It exits with 1 if you decline a plan.`,
		Example: `  refit approve web
  refit approve -A -l tier=staging`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: flags.completeReleases,
		RunE: flags.run,
	}
	flags.bind(cmd)
	cmd.Flags().StringVarP(&flags.selector, "selector", "l", "", "the releases with these labels")
	cmd.Flags().BoolVarP(&flags.allNamespaces, "all-namespaces", "A", false, "the releases of all namespaces")
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "approve without asking")
	return cmd
}

func (f *approveFlags) run(cmd *cobra.Command, args []string) error {
	client, found, err := f.selected(cmd, args)
	if err != nil {
		return err
	}
	out, answers := console.New(cmd.OutOrStdout()), bufio.NewScanner(cmd.InOrStdin())
	groups := approve.Groups(found)
	if len(groups) == 0 {
		out.Line(console.Plain, "No upgrade waits for approval.")
	}
	var declined, failed error
	for _, group := range groups {
		group.Print(out)
		if !f.yes && !confirm(out, answers) {
			out.Line(console.Yellow, "Not approved.")
			declined = exitChanges
			continue
		}
		for _, release := range group {
			name := release.Owner.Describe()
			if err := client.Annotate(cmd.Context(), release, v1alpha1.AnnotationApprove, release.Status.PendingPlan.ID); err != nil {
				failed = errors.Join(failed, fmt.Errorf("annotating %s: %w", name, err))
			} else {
				out.Line(console.Green, "Approved plan %s of %s.", release.Status.PendingPlan.ID, name)
			}
		}
	}
	return cmp.Or(failed, out.Err(), declined)
}

// confirm takes the end of the input for a no.
func confirm(out *console.Printer, answers *bufio.Scanner) bool {
	out.Line(console.Bold, "Approve? [y/N]")
	answers.Scan()
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answers.Text())))
}

func (f *approveFlags) selected(cmd *cobra.Command, args []string) (releases.Client, []*releases.Found, error) {
	if (len(args) == 1) == (f.selector != "" || f.allNamespaces) {
		return releases.Client{}, nil, errors.New("give either a release's name, or -l or -A; see `" + cmd.CommandPath() + " --help`")
	}
	if len(args) == 1 {
		client, found, err := f.find(cmd, args[0])
		return client, []*releases.Found{found}, err
	}
	client, err := f.releases()
	if err != nil {
		return client, nil, err
	}
	namespace := f.namespace()
	if f.allNamespaces {
		namespace = ""
	}
	fleet, err := client.Fleet(cmd.Context(), namespace, f.selector)
	if err != nil {
		return client, nil, err
	}
	found, err := fleet.List(cmd.Context())
	return client, found, err
}
