package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/cli/history"
	"github.com/refit-operator/refit/internal/cli/releases"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/fault"
)

// answerPatience is how long an operator may take to answer a request.
const answerPatience = time.Minute

type rollbackFlags struct {
	connection
	wait bool
}

func newRollbackCommand() *cobra.Command {
	var flags rollbackFlags
	cmd := &cobra.Command{
		Use:   "rollback [KIND/]NAME [REVISION]",
		Short: "Return a release to a stored revision",
		Long: `Ask the operator to return to a stored revision: by default, the last one before the latest that was deployed.
It sets the annotation ` + v1alpha1.AnnotationRollback + `, and leaves the spec alone. The rollback holds until the chart or the values change.`,
		Example: `  refit rollback web --wait
  refit rollback web 3`,
		Args: takesBetween(1, 2, "a release's name, and at most one revision"), ValidArgsFunction: flags.completeReleases,
		RunE: flags.run,
	}
	flags.bind(cmd)
	cmd.Flags().BoolVar(&flags.wait, "wait", false, "wait until the release is ready or stalled, and not only until the rollback begins")
	return cmd
}

func (f *rollbackFlags) run(cmd *cobra.Command, args []string) error {
	client, found, err := f.find(cmd, args[0])
	if err != nil {
		return err
	}
	number, err := rollbackTarget(found, args[1:])
	if err != nil {
		return fmt.Errorf("%s cannot be rolled back: %w", args[0], err)
	}
	request := fmt.Sprint(number, "@", time.Now().UTC().Format(time.RFC3339Nano))
	if err := client.Annotate(cmd.Context(), found, v1alpha1.AnnotationRollback, request); err != nil {
		return fmt.Errorf("annotating %s: %w", args[0], err)
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), answerPatience)
	defer cancel()
	found, err = client.Await(ctx, found, func(now *releases.Found) bool {
		return now.Status.RollbackRequest != nil && now.Status.RollbackRequest.Value == request
	})
	if err != nil {
		return fmt.Errorf("the request stands, but no operator has answered it: see `refit status %s`, or withdraw it by removing the annotation %s: %w",
			args[0], v1alpha1.AnnotationRollback, err)
	}
	if rejection := found.Status.RollbackRequest.Rejection; rejection != "" {
		return errors.New("the rollback is rejected, and nothing has changed: " + rejection)
	}
	out := console.New(cmd.OutOrStdout())
	out.Line(console.Plain, "%s is rolling back to revision %d. That holds until the chart or the values change.", args[0], number)
	if !f.wait {
		return out.Err()
	}
	found, err = client.Await(cmd.Context(), found, func(now *releases.Found) bool {
		return !meta.IsStatusConditionTrue(now.Status.Conditions, v1alpha1.ConditionReconciling)
	})
	if err != nil {
		return err
	}
	ready := ptr.Deref(meta.FindStatusCondition(found.Status.Conditions, v1alpha1.ConditionReady), metav1.Condition{})
	if latest := lifecycle.History(found.Status.History).Latest(); latest == nil || latest.Phase != v1alpha1.PhaseDeployed {
		return errors.New(ready.Reason + ": " + ready.Message)
	}
	if ready.Status != metav1.ConditionTrue {
		out.Block(console.Yellow, "It is deployed, but "+ready.Reason+": ", ready.Message)
		return out.Err()
	}
	out.Line(console.Green, "It is ready.")
	return out.Err()
}

func rollbackTarget(found *releases.Found, args []string) (int32, error) {
	numbers, err := revisionNumbers(args)
	switch {
	case err != nil:
		return 0, err
	case found.Deleting:
		return 0, errors.New("it is being uninstalled")
	case found.Spec.Suspend:
		return 0, errors.New("it is suspended. " + found.Wording(fault.Remedy{Kind: fault.Resume}))
	case len(numbers) == 0:
		return history.Previous(found.Status.History)
	}
	_, err = history.IndexOf(found.Status.History, numbers[0])
	return numbers[0], err
}
