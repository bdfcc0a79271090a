package engine

import (
	"context"
	"encoding/json"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

// discoveryAge is how old a packaged release lets discovery be when it has work to do.
const discoveryAge = 10 * time.Second

// Packaged describes a release whose chart the operator chooses, and its user does not.
// A change of that chart or of Overrides is no edit, so it goes in waves.
type Packaged struct {
	// Values stand in for Spec.Values. Their integers reach templates as integers.
	Values map[string]any
	// Overrides win over Values.
	Overrides map[string]any
	// Choice is what the user wrote about versions, whether or not the operator heeds it.
	// So it is no edit when an operator goes from several versions to one.
	Choice string
	// Invalid says why the user's choices cannot be used. What is deployed stays in repair.
	Invalid error
	// Period is the longest time between two passes, or zero.
	Period time.Duration
	// Rerender renders the chart once in each Period, as its lookups may find something else.
	Rerender bool
}

func (p *pass) packagedRequest() (*request, error) {
	if p.Packaged.Invalid != nil {
		return nil, fault.Stalled(v1alpha1.ReasonInvalidSpec, "%w", p.Packaged.Invalid)
	}
	values, err := json.Marshal(p.Packaged.Values)
	if err != nil {
		return nil, fault.Stalled(v1alpha1.ReasonInvalidSpec, "the values are not JSON: %w", err)
	}
	parts := []string{string(values), p.Annotations[v1alpha1.AnnotationRetry], p.Annotations[v1alpha1.AnnotationRenewGenerated]}
	if p.Packaged.Choice != "" {
		parts = append(parts, p.Packaged.Choice)
	}
	return &request{packaged: p.Packaged, digest: object.Hash(parts...)}, nil
}

// chartInput identifies the operator's share in a rendering: a chart's digest, and any overrides.
func (p *pass) chartInput(digest string) string {
	if p.Packaged == nil || len(p.Packaged.Overrides) == 0 {
		return digest
	}
	overrides, _ := json.Marshal(p.Packaged.Overrides) // They are maps and lists of text.
	return digest + "+" + object.Hash(overrides)
}

// isRerenderDue reports whether the chart must be rendered although its inputs are the same.
func (p *pass) isRerenderDue() bool {
	return p.Packaged != nil && p.Packaged.Rerender && p.Packaged.Period > 0 && time.Since(p.memory.renderedAt) >= p.Packaged.Period
}

// advancePackaged is advance, on the period's schedule.
func (p *pass) advancePackaged(ctx context.Context) error {
	// Such an operator can seldom watch CRDs, so nothing else tells it of new APIs.
	if !p.isStamped() || p.isRerenderDue() {
		if err := p.engine.Local.Discover(discoveryAge); err != nil {
			return err
		}
	}
	rerender := p.isRerenderDue()
	blocked := p.advance(ctx)
	if rerender && blocked == nil && !p.held {
		p.memory.renderedAt = time.Now()
	}
	p.lookAgain(p.Packaged.Period)
	p.lookAgain(time.Until(p.memory.renderedAt.Add(p.Packaged.Period)))
	return blocked
}
