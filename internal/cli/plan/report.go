package plan

import (
	"encoding/json"
	"slices"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

const format = "refit.dev/plan.v1"

// Report is the output of `refit plan`. It holds no Secret value.
type Report struct {
	Format   string    `json:"format"`
	Releases []Release `json:"releases"`
}

// Release is what would happen to one release.
type Release struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Chart     string `json:"chart"`
	// From and To are chart versions.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Operation is that of the revision which would begin or go on. It is empty if there is none.
	Operation v1alpha1.Operation `json:"operation,omitempty"`
	// Rollout names the fleet rollout in which the release would wait for its turn.
	Rollout string   `json:"rollout,omitempty"`
	Changes []Change `json:"changes"`
	// Unchanged counts the other objects.
	Unchanged int    `json:"unchanged"`
	Hooks     []Hook `json:"hooks,omitempty"`
	// Risks are those of an upgrade that has yet to begin.
	Risks    []v1alpha1.Risk `json:"risks,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
	// Failure says how the latest revision failed, if no other would begin.
	Failure string `json:"failure,omitempty"`
	// WithoutChart says why the chart is unavailable. The release would keep running, and only its repairs are planned.
	WithoutChart string `json:"withoutChart,omitempty"`
	// Refusal says why the release would stall: before any change or, if a hook's name is taken, at that hook.
	Refusal *Refusal `json:"refusal,omitempty"`
}

// Refusal is the condition that the release would stall with. Without a Reason, the plan itself failed.
type Refusal struct {
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message"`
}

// Action is what would be done to an object.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	// Repair puts back what others changed.
	Repair   Action = "repair"
	Recreate Action = "recreate"
	Prune    Action = "prune"
	// Orphan is for an object that the chart drops, but that stays in place.
	Orphan Action = "orphan"
	Refuse Action = "refuse"
)

// Change is what would happen to one object.
type Change struct {
	Action     Action `json:"action"`
	object.Ref `json:",inline"`
	Fields     []Field      `json:"fields,omitempty"`
	Recreate   *Replacement `json:"recreate,omitempty"`
	Note       string       `json:"note,omitempty"`
	// Gap says why the change loses requests. That of a recreated workload is in Recreate.
	Gap string `json:"gap,omitempty"`
}

// Field is a value that would change. From is missing for a new field, and To for one that goes.
type Field struct {
	Path string          `json:"path"`
	From json.RawMessage `json:"from,omitempty"`
	To   json.RawMessage `json:"to,omitempty"`
}

// Replacement explains a recreate.
type Replacement struct {
	ForcedBy []immutable.Change `json:"forcedBy"`
	Method   string             `json:"method"`
	// PodsStayUp is missing for an object without pods to hand over.
	PodsStayUp *bool `json:"podsStayUp,omitempty"`
	// Gap says why they do not.
	Gap string `json:"gap,omitempty"`
}

// Hook is a hook that would run.
type Hook struct {
	Event      string `json:"event"`
	object.Ref `json:",inline"`
}

// Changed reports whether the operator would do anything to the release.
func (r Release) Changed() bool { return len(r.Changes)+len(r.Hooks) > 0 || r.From != r.To }

// Changed reports whether any release would change.
func (r *Report) Changed() bool { return slices.ContainsFunc(r.Releases, Release.Changed) }

// Refused reports whether any release would stall, or could not be planned.
func (r *Report) Refused() bool {
	return slices.ContainsFunc(r.Releases, func(release Release) bool { return release.Refusal != nil || release.WithoutChart != "" })
}
