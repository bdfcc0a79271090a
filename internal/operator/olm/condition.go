// Package olm tells the Operator Lifecycle Manager when the operator may be replaced.
package olm

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/internal/engine/rollout"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// DefaultLimit is how long an upgrade of the operator is delayed at most.
const DefaultLimit = 15 * time.Minute

const (
	upgradeable = "Upgradeable"
	retryPause  = 2 * time.Second
)

// Condition maintains Upgradeable on the operator's OperatorCondition.
type Condition struct {
	Client          kube.Client
	Namespace, Name string
	Fleet           *rollout.Fleet
	Limit           time.Duration
	Log             logr.Logger

	blockedSince time.Time
	// published is what was last seen or written. It is nil before the first reading.
	published *metav1.Condition
}

type operatorCondition struct {
	Spec struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"spec"`
}

// Maintain keeps the condition current until ctx ends. It makes no request while nothing changes.
func (c *Condition) Maintain(ctx context.Context) {
	for {
		recheck, err := c.update(ctx)
		if err != nil && ctx.Err() == nil {
			c.Log.Error(err, "Cannot update the OperatorCondition", "name", c.Name)
			recheck = retryPause
		}
		var due <-chan time.Time
		if recheck > 0 {
			due = time.After(recheck)
		}
		select {
		case <-ctx.Done():
			return
		case <-c.Fleet.WorkChanged():
		case <-due:
		}
	}
}

func (c *Condition) update(ctx context.Context) (recheck time.Duration, err error) {
	if wanted, recheck := c.decide(); c.published != nil && same(*c.published, wanted) {
		return recheck, nil
	}
	ref := object.Ref{APIVersion: "operators.coreos.com/v2", Kind: "OperatorCondition", Namespace: c.Namespace, Name: c.Name}
	live, err := c.Client.Get(ctx, ref)
	if live == nil {
		return 0, cmp.Or(err, fmt.Errorf("%s does not exist", ref))
	}
	current, err := object.As[operatorCondition](live)
	if err != nil {
		return 0, err
	}
	// A restart must not begin the bounded period anew.
	if found := meta.FindStatusCondition(current.Spec.Conditions, upgradeable); c.published == nil && found != nil && found.Status == metav1.ConditionFalse {
		c.blockedSince = found.LastTransitionTime.Time
	}
	wanted, recheck := c.decide()
	if meta.SetStatusCondition(&current.Spec.Conditions, wanted) {
		if _, err := c.Client.Patch(ctx, ref, live, kube.Patch{Spec: map[string]any{"conditions": current.Spec.Conditions}}); err != nil {
			return 0, err
		}
	}
	c.published = &wanted
	return recheck, nil
}

func (c *Condition) decide() (metav1.Condition, time.Duration) {
	work := c.Fleet.Work()
	if len(work) == 0 {
		c.blockedSince = time.Time{}
	}
	ok, message, recheck := upgrade.Upgradeable(work, c.blockedSince, time.Now(), cmp.Or(c.Limit, DefaultLimit))
	if ok {
		return metav1.Condition{Type: upgradeable, Status: metav1.ConditionTrue, Reason: "ReadyForUpgrade", Message: message}, recheck
	}
	if c.blockedSince.IsZero() {
		c.blockedSince = time.Now()
	}
	return metav1.Condition{Type: upgradeable, Status: metav1.ConditionFalse, Reason: "WorkInFlight", Message: message}, recheck
}

func same(a, b metav1.Condition) bool { return a.Status == b.Status && a.Message == b.Message }
