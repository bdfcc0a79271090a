package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/cli/releases"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/fault"
)

func newTestCommand() *cobra.Command {
	var flags testFlags
	cmd := &cobra.Command{
		Use:   "test [KIND/]NAME",
		Short: "Run the tests of a release's chart",
		Long: `Ask the operator to run the test hooks of a deployed release, and wait for the result.
It sets the annotation ` + v1alpha1.AnnotationTest + `. A failure is only reported: nothing is rolled back.

It exits with 0 if the tests pass, 1 if one fails, and 2 for an error.`,
		Example: "  refit test web",
		Args:    takes(1, "the name of one release"), ValidArgsFunction: flags.completeReleases,
		RunE: flags.run,
	}
	flags.bind(cmd)
	return cmd
}

type testFlags struct{ connection }

func (f *testFlags) run(cmd *cobra.Command, args []string) error {
	client, found, err := f.find(cmd, args[0])
	if err != nil {
		return err
	}
	if err := checkTestable(found); err != nil {
		return fmt.Errorf("%s cannot be tested: %w", args[0], err)
	}
	request := time.Now().UTC().Format(time.RFC3339Nano)
	if err := client.Annotate(cmd.Context(), found, v1alpha1.AnnotationTest, request); err != nil {
		return fmt.Errorf("annotating %s: %w", args[0], err)
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), answerPatience+found.Timeout())
	defer cancel()
	asked := time.Now()
	found, err = client.Await(ctx, found, func(now *releases.Found) bool {
		if answer := now.Status.TestRequest; answer != nil && answer.Value == request {
			return answer.Result != v1alpha1.TestRunning
		}
		return time.Since(asked) > answerPatience || now.Annotations[v1alpha1.AnnotationTest] != request
	})
	answer := found.Status.TestRequest
	switch {
	case err != nil:
		return fmt.Errorf("waiting for the tests of %s: %w", args[0], err)
	case found.Annotations[v1alpha1.AnnotationTest] != request:
		return fmt.Errorf("somebody has replaced the request: status.testRequest of %s gets the result of theirs", args[0])
	case answer == nil || answer.Value != request:
		return fmt.Errorf("the request stands, but no operator has answered it: see `refit status %s`", args[0])
	}
	out := console.New(cmd.OutOrStdout())
	if answer.Result == v1alpha1.TestPassed {
		out.Block(console.Green, "Passed: ", answer.Message)
		return out.Err()
	}
	out.Block(console.Red, "Failed: ", answer.Message)
	if answer.Log != "" {
		out.Block(console.Plain, "Log:    ", answer.Log)
	}
	return cmp.Or(out.Err(), error(exitFailedTest))
}

func checkTestable(found *releases.Found) error {
	switch latest := lifecycle.History(found.Status.History).Latest(); {
	case found.Deleting:
		return errors.New("it is being uninstalled")
	case found.Spec.Suspend:
		return errors.New("it is suspended. " + found.Wording(fault.Remedy{Kind: fault.Resume}))
	case latest != nil && latest.Phase == v1alpha1.PhaseTesting && latest.Failure != nil:
		return errors.New("its latest revision has failed its tests. To run that again, annotate it with " + v1alpha1.AnnotationRetry)
	case latest == nil || latest.Phase != v1alpha1.PhaseDeployed:
		return errors.New("its latest revision is not deployed, and `refit status` says why")
	default:
		return nil
	}
}
