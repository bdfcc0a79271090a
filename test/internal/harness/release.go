package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// Chart returns a catalog tree of one chart, whose only template is the given one.
func Chart(name, version, template string) fs.FS {
	return ChartOf(name, version, map[string]string{"templates/all.yaml": template})
}

// ChartOf returns a catalog tree of one chart with the given files, and a Chart.yaml unless they have one.
func ChartOf(name, version string, files map[string]string) fs.FS {
	tree := fstest.MapFS{name + "/Chart.yaml": {Data: fmt.Appendf(nil, "apiVersion: v2\nname: %s\nversion: %s\n", name, version)}}
	for path, content := range files {
		tree[name+"/"+path] = &fstest.MapFile{Data: []byte(content)}
	}
	return tree
}

// Release creates a ChartRelease, or replaces its spec. The spec is YAML in flow style, without the braces.
func (c *Case) Release(name, spec string) {
	c.T.Helper()
	c.Must(c.TryRelease(name, spec))
}

// TryRelease is Release, but returns the error.
func (c *Case) TryRelease(name, spec string) error {
	return c.TryApply("test", fmt.Sprintf("apiVersion: refit.dev/v1alpha1\nkind: ChartRelease\nmetadata: {name: %s}\nspec: {%s}", name, spec))
}

// Deploy is Release, then Ready.
func (c *Case) Deploy(name, spec string) *v1alpha1.ChartRelease {
	c.T.Helper()
	c.Release(name, spec)
	return c.Ready(name)
}

// Await waits until check accepts the release.
func (c *Case) Await(name, what string, check func(*v1alpha1.ChartRelease) error) *v1alpha1.ChartRelease {
	c.T.Helper()
	var release *v1alpha1.ChartRelease
	c.Eventually(name+" "+what, func() error {
		release = &v1alpha1.ChartRelease{}
		if err := c.Read(name, release); err != nil {
			return err
		}
		return check(release)
	})
	return release
}

// Condition waits until a condition of the release's generation has a reason, and a message with all of parts.
func (c *Case) Condition(name, conditionType, reason string, parts ...string) *v1alpha1.ChartRelease {
	c.T.Helper()
	return c.Await(name, "to have "+conditionType+" "+reason, func(release *v1alpha1.ChartRelease) error {
		condition := meta.FindStatusCondition(release.Status.Conditions, conditionType)
		if condition == nil || condition.Reason != reason || condition.ObservedGeneration != release.Generation {
			return fmt.Errorf("generation %d has %s", release.Generation, describe(release.Status.Conditions))
		}
		return containsAll(condition.Message, parts)
	})
}

func describe(conditions []metav1.Condition) string {
	var lines []string
	for _, condition := range conditions {
		lines = append(lines, fmt.Sprintf("%s=%s %s (generation %d): %s", condition.Type, condition.Status, condition.Reason, condition.ObservedGeneration, condition.Message))
	}
	return "\n\t" + strings.Join(lines, "\n\t")
}

// Ready waits until the release's generation is deployed and ready.
func (c *Case) Ready(name string) *v1alpha1.ChartRelease {
	c.T.Helper()
	return c.Condition(name, v1alpha1.ConditionReady, v1alpha1.ReasonDeployed)
}

// Stalled waits until the release has stalled for a reason, with a message that has all of parts.
func (c *Case) Stalled(name, reason string, parts ...string) *v1alpha1.ChartRelease {
	c.T.Helper()
	return c.Condition(name, v1alpha1.ConditionStalled, reason, parts...)
}

// ReconciledBy waits until an operator version has reconciled the release's generation to its end.
func (c *Case) ReconciledBy(name, operatorVersion string) *v1alpha1.ChartRelease {
	c.T.Helper()
	return c.Await(name, "to be reconciled by "+operatorVersion, func(release *v1alpha1.ChartRelease) error {
		if release.Status.ReconciledVersion != fmt.Sprintf("%s-%d", operatorVersion, release.Generation) {
			return fmt.Errorf("it has %q and %s", release.Status.ReconciledVersion, describe(release.Status.Conditions))
		}
		return nil
	})
}

// Uninstall deletes the release and waits until it is gone.
func (c *Case) Uninstall(name string) {
	c.T.Helper()
	c.Delete(name, &v1alpha1.ChartRelease{})
	c.Gone(name)
}

// Gone waits until the release no longer exists.
func (c *Case) Gone(name string) {
	c.T.Helper()
	c.Eventually(name+" to be uninstalled", func() error {
		release := &v1alpha1.ChartRelease{}
		if err := c.Absent(name, release); err != nil {
			return fmt.Errorf("%w with %s", err, describe(release.Status.Conditions))
		}
		return nil
	})
}

// Events returns the namespace's events that have a reason.
func (c *Case) Events(reason string) []corev1.Event {
	c.T.Helper()
	var events corev1.EventList
	c.List(&events, client.MatchingFields{"reason": reason})
	return events.Items
}

// Event waits for an event in the namespace with a reason, and a message that has all of parts.
func (c *Case) Event(reason string, parts ...string) {
	c.T.Helper()
	c.Eventually("an event "+reason, func() error {
		err := errors.New("there is none")
		for _, event := range c.Events(reason) {
			if err = containsAll(event.Message, parts); err == nil {
				break
			}
		}
		return err
	})
}
