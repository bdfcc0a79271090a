package execute

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/diagnosis"
	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	// Pods are not watched. They are read once an object has been unready for firstLook, by when most are ready, and then every nextLook.
	firstLook, nextLook = 5 * time.Second, 10 * time.Second
	// One reconcile looks at maxLooks objects. The others follow after minLookPause.
	maxLooks, minLookPause = 8, time.Second
	maxCauses              = 3
	maxCause               = 600
	maxOutput              = 400
	maxLog                 = 2048
	// logTimeout is short because the log comes from a node, which may be down.
	logTimeout = 5 * time.Second
)

// finding is what is known of why one object is not ready. Its texts are fit to be shown.
type finding struct {
	key, text, log string
	crash          bool
	revision       int32
	due            time.Time
}

// findings are by the identity of the objects that were last waited for.
type findings map[object.Key]finding

// explainWait adds to a Wait for a revision's objects why they are not ready.
func (e *Env) explainWait(ctx context.Context, entry *v1alpha1.Revision, err error) error {
	if err == nil {
		e.Memory.findings = nil
	}
	if wait, waiting := errors.AsType[*fault.Wait](err); !waiting || wait.Inconclusive {
		return err
	}
	var unready []object.Ref
	for _, child := range e.Status.Next.Inventory {
		ref := plan.RefOf(child)
		if child.Role != "" || !diagnosis.HasPods(ref.GroupKind()) || !plan.Awaits(&e.Release.Spec, ref) {
			continue
		}
		if summary, _ := e.Target.View.Child(ctx, ref); summary != nil && !summary.Health.Ready() { // The action has met any error.
			unready = append(unready, ref)
		}
	}
	return e.withCauses(ctx, entry, err, unready)
}

func (e *Env) withCauses(ctx context.Context, entry *v1alpha1.Revision, wait error, unready []object.Ref) error {
	if len(unready) == 0 {
		return wait
	}
	// The failure that this wait is about to become must have the cause: a rollback removes the pods.
	timesOut := lifecycle.UnderWay(entry) && entry.Failure == nil && time.Since(entry.StartedAt.Time) > e.Release.Timeout()-time.Second
	found, looks := findings{}, 0
	dueFirst := func(a, b object.Ref) int { return e.known(entry, a).due.Compare(e.known(entry, b).due) }
	after := nextLook
	for _, ref := range slices.SortedStableFunc(slices.Values(unready), dueFirst) {
		next := e.known(entry, ref)
		if (timesOut || time.Until(next.due) <= 0) && looks < maxLooks {
			next, looks = e.look(ctx, entry, ref, false), looks+1
		}
		found[ref.Key()], after = next, min(after, max(time.Until(next.due), minLookPause))
	}
	e.Memory.findings = found
	return fault.Elaborate(wait, found.describe(unready, wait.Error()), after)
}

// describe lists crashes last, as those often follow from another cause. It leaves out what the message has from a Deployment's status.
func (f findings) describe(objects []object.Ref, message string) string {
	var causes, crashes []string
	for _, ref := range objects {
		found := f[ref.Key()]
		switch _, reason, _ := strings.Cut(found.text, ": "); {
		case found.text == "", reason != "" && strings.Contains(message, reason):
		case found.crash:
			crashes = append(crashes, found.text)
		default:
			causes = append(causes, found.text)
		}
	}
	return fault.List(slices.Compact(append(causes, crashes...)), "; ", maxCauses)
}

// explainHook adds the cause to the Wait for a hook, or to its failure. It also returns the end of a failed hook's log.
func (e *Env) explainHook(ctx context.Context, entry *v1alpha1.Revision, hook object.Ref, outcome error) (log string, _ error) {
	switch {
	case !plan.IsRun(hook):
		return "", outcome
	case fault.IsWait(outcome):
		return "", e.withCauses(ctx, entry, outcome, []object.Ref{hook})
	case fault.ReasonOf(outcome) != v1alpha1.ReasonHookFailed:
		return "", outcome
	}
	found := e.look(ctx, entry, hook, true)
	if found.text == "" {
		return "", outcome
	}
	return found.log, fault.Stalled(v1alpha1.ReasonHookFailed, "%s: %s", strings.TrimSuffix(outcome.Error(), "."), found.text)
}

// known returns what has been found out about an object for a revision.
func (e *Env) known(entry *v1alpha1.Revision, ref object.Ref) finding {
	if last, known := e.Memory.findings[ref.Key()]; known && last.revision == entry.Number {
		return last
	}
	return finding{revision: entry.Number, due: time.Now().Add(firstLook)}
}

// look reads an object's pods. While the cause stays the same, so does its text, unless it is the final one.
func (e *Env) look(ctx context.Context, entry *v1alpha1.Revision, ref object.Ref, final bool) finding {
	last := e.known(entry, ref)
	cause, err := diagnosis.Of(ctx, e.Target.Client, ref)
	found := finding{key: cause.Key}
	switch {
	case fault.LacksPermission(err):
		found.text = "to say why, the release needs the permission to list pods"
	case err != nil, !cause.Found() && plan.IsRun(ref): // A Job that gives up deletes the pod that showed why.
		found = last
	case cause.Key == last.key && !final:
		found = last
	case cause.Found():
		found = e.describe(ctx, entry, cause)
	}
	found.revision, found.due = entry.Number, time.Now().Add(nextLook)
	return found
}

func (e *Env) describe(ctx context.Context, entry *v1alpha1.Revision, cause diagnosis.Cause) finding {
	_, unknown := e.Revisions.Content(ctx, entry) // It is read for the Secret values that it holds.
	var log string
	if cause.Container != "" {
		ctx, cancel := context.WithTimeout(ctx, logTimeout)
		defer cancel()
		log, _ = cause.Log(ctx, e.Target.Client) // The cause is worth telling without.
	}
	if cause.Output+log != "" && unknown == nil {
		unknown = e.hideSecretsOf(ctx, cause.Pod)
	}
	clean := e.Status.Redactor.Clean
	found := finding{key: cause.Key, crash: cause.Container != "", text: strings.TrimRight(fault.Truncate(oneLine(clean(cause.Text)), maxCause), ". ")}
	if cause.Output+log != "" && unknown != nil {
		found.text += " (its output is left out, as it may quote a Secret that the release cannot read)"
		return found
	}
	found.log = fault.Tail(clean(log), maxLog)
	// Few containers write a termination message. The last line of the log is the next best.
	lines := strings.Split(strings.TrimSpace(found.log), "\n")
	if output := cmp.Or(oneLine(clean(cause.Output)), lines[len(lines)-1]); output != "" {
		found.text += ": " + fault.Tail(output, maxOutput)
	}
	return found
}

// hideSecretsOf has the values of a pod's Secrets hidden, which need not be the chart's.
func (e *Env) hideSecretsOf(ctx context.Context, pod *corev1.Pod) error {
	for _, name := range diagnosis.SecretsOf(pod) {
		secret, err := e.Target.Client.Get(ctx, object.NewRef(object.Secret, pod.Namespace, name))
		if err != nil {
			return err
		}
		if secret != nil {
			e.Status.Redactor.AddObject(secret.Object)
		}
	}
	return nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// pausedNote names the Deployments that are paused, or is "".
func (e *Env) pausedNote(ctx context.Context) string {
	var paused []string
	for _, child := range e.Status.Next.Inventory {
		if ref := plan.RefOf(child); ref.GroupKind() == object.Deployment {
			if summary, _ := e.Target.View.Child(ctx, ref); summary != nil && summary.Health.Paused {
				paused = append(paused, ref.String()+" is paused")
			}
		}
	}
	if paused == nil {
		return ""
	}
	return e.Status.Clean(fault.List(paused, ", ", maxCauses) + ", and updates no pod until `kubectl rollout resume`")
}
