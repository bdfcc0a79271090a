package engine

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

const (
	maxMessage  = 4096
	maxWarnings = 32
	maxWarning  = 512
)

// setReady sets Ready, and with it the one of Reconciling and Stalled that is true, if any.
func (p *pass) setReady(status metav1.ConditionStatus, abnormal, reason, message string) {
	p.setCondition(v1alpha1.ConditionReady, status, reason, message)
	for _, condition := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if condition == abnormal {
			p.setCondition(condition, metav1.ConditionTrue, reason, message)
		} else {
			meta.RemoveStatusCondition(&p.Status.Conditions, condition)
		}
	}
}

func (p *pass) setCondition(conditionType string, status metav1.ConditionStatus, reason, message string) {
	// These messages are made of chart names and versions alone.
	if reason != v1alpha1.ReasonDeployed && reason != v1alpha1.ReasonCurrent && reason != v1alpha1.ReasonNewerVersionAvailable {
		message = p.clean(message)
	}
	condition := metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message,
		ObservedGeneration: p.Generation, LastTransitionTime: metav1.Now().Rfc3339Copy(),
	}
	// A pass may set a condition twice. Only what it ends on is a transition.
	if saved := conditionOf(p.saved, conditionType); saved.Status == status {
		condition.LastTransitionTime = saved.LastTransitionTime
	}
	meta.SetStatusCondition(&p.Status.Conditions, condition)
}

func (p *pass) reportDrift() {
	message := fault.List(p.drift, "; ", 10)
	switch {
	case len(p.drift) == 0:
		meta.RemoveStatusCondition(&p.Status.Conditions, v1alpha1.ConditionDrifted)
	case p.fought:
		p.setCondition(v1alpha1.ConditionDrifted, metav1.ConditionTrue, v1alpha1.ReasonFieldConflict,
			message+". That happened again after each repair, so repairs are spaced out: stop the other writer, or list the field in spec.drift.ignore")
	default:
		p.setCondition(v1alpha1.ConditionDrifted, metav1.ConditionTrue, v1alpha1.ReasonDriftDetected, message)
	}
}

func conditionOf(status *v1alpha1.ChartReleaseStatus, conditionType string) metav1.Condition {
	if condition := meta.FindStatusCondition(status.Conditions, conditionType); condition != nil {
		return *condition
	}
	return metav1.Condition{}
}

func reasonOf(status *v1alpha1.ChartReleaseStatus, conditionType string) string {
	return conditionOf(status, conditionType).Reason
}

func (p *pass) warn(warnings ...string) {
	for _, warning := range warnings {
		warning = fault.Truncate(p.clean(warning), maxWarning)
		if len(p.Status.Warnings) < maxWarnings && !slices.Contains(p.Status.Warnings, warning) {
			p.Status.Warnings = append(p.Status.Warnings, warning)
			p.record.Event("Warning", "ChartWarning", warning)
		}
	}
}

func (p *pass) event(eventType, reason, format string, args ...any) {
	p.record.Event(eventType, reason, p.clean(fmt.Sprintf(format, args...)))
}

// involve notes a revision whose Secret values may turn up in a message.
func (p *pass) involve(content *revision.Revision) {
	if !slices.Contains(p.revisions, content) {
		p.revisions = append(p.revisions, content)
	}
}

// clean makes a message fit to be shown: bounded, and free of the Secret values
// that this pass has handled. They are collected only now, as most passes need no message.
func (p *pass) clean(message string) string {
	for _, content := range p.revisions {
		p.hideSecretsOf(content)
	}
	p.revisions = nil
	p.hideSecretValues()
	return fault.Truncate(p.secrets.Clean(message), maxMessage)
}

func (p *pass) hideSecretValues() {
	if p.request == nil || p.request.hidden {
		return
	}
	p.request.hidden = true
	for _, file := range p.request.files {
		if file.secret {
			values, _ := render.ParseValues(file.content) // What does not parse reaches no template.
			p.secrets.AddTree(values)
		}
	}
}

// notePrivate writes into a new revision which values of other Secrets its objects
// hold. A later pass may have to hide them, and looks nothing up.
func (p *pass) notePrivate(made *revision.Revision) {
	if p.hideSecretValues(); p.secrets.IsEmpty() {
		return
	}
	var bodies strings.Builder
	for _, obj := range objectsAndHooks(made) {
		bodies.Write(obj.Body)
	}
	made.Private = p.secrets.FoundIn(bodies.String())
}

func objectsAndHooks(content *revision.Revision) []manifest.Object {
	objects := slices.Clone(content.Objects)
	for _, hook := range content.Hooks {
		objects = append(objects, hook.Object)
	}
	return objects
}

func (p *pass) hideSecretsOf(content *revision.Revision) {
	for _, obj := range objectsAndHooks(content) {
		if obj.Ref.GroupKind() != object.Secret {
			continue
		}
		if secret, err := obj.Decode(); err == nil {
			p.secrets.AddObject(secret.Object)
		}
	}
	for _, value := range content.Seed.Generated {
		p.secrets.Add(value)
	}
	for _, value := range content.Private {
		p.secrets.Add(value)
	}
}
