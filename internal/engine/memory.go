package engine

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/execute"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/status"
)

// memory lasts from one reconcile of a release to the next. It only saves work
// and sets the pace: losing it to a restart changes no outcome.
type memory struct {
	uid                         types.UID
	attendedSince, reconciledAt time.Time
	// failures and conflicts count the reconciles in a row that met a transient error, and a conflict.
	failures, conflicts int
	renderedAt          time.Time
	// concluded is the digest of the request that the conditions last spoke of: nil if that is not known, and "" if it could not be read.
	concluded *string
	// inventory is newer than the one in the status, and belongs to the revision with this number.
	inventory       []v1alpha1.Child
	inventoryNumber int32

	// stalls says when each stall of the last reconcile was first seen.
	stalls       map[stall]time.Time
	rejection    rejection
	backoff      backoff
	gated        gatedChange
	queued       queuedChange
	presumedHalt presumedHalt
	execute      execute.Memory
}

type stall struct {
	generation int64
	reason     string
}

// queuedChange is a release's place in a rollout.
type queuedChange struct {
	rollout string
	turn    lifecycle.Turn
}

const (
	// restorePatience is how long a restore may take to bring back the releases whose failures had halted a rollout.
	restorePatience = 5 * time.Minute
	haltPoll        = 5 * time.Second
)

// presumedHalt is a rollout that had halted when the release was backed up. The fleet learns that only from the failed releases.
type presumedHalt struct {
	rollout string
	until   time.Time
}

func (e *Engine) memoryOf(r *release.Release) *memory {
	stored, _ := e.memories.Load(r.Owner)
	if known, ok := stored.(*memory); ok && known.uid == r.UID {
		return known
	}
	fresh := &memory{uid: r.UID, attendedSince: time.Now()}
	e.memories.Store(r.Owner, fresh)
	return fresh
}

// recognize adds to inputs what is remembered of them.
func (m *memory) recognize(inputs v1alpha1.Inputs) *lifecycle.Inputs {
	return &lifecycle.Inputs{Inputs: inputs, Changed: m.concluded != nil && *m.concluded != inputs.Request}
}

func (m *memory) stalledSince(generation int64, reason string) time.Time {
	if since, known := m.stalls[stall{generation, reason}]; known {
		return since
	}
	return time.Now()
}

func (m *memory) restoreInventory(w *status.Writer) {
	if latest := w.History().Latest(); latest != nil && m.inventory != nil && m.inventoryNumber == latest.Number {
		w.Next.Inventory = m.inventory
	}
}

func (m *memory) countConflict(met bool) {
	if met {
		m.conflicts++
	} else {
		m.conflicts = 0
	}
}

// keep notes how a reconcile ended.
func (m *memory) keep(f lifecycle.Facts, summary lifecycle.Summary, w *status.Writer) {
	m.reconciledAt, m.renderedAt, m.failures, m.inventory = f.Now, f.RenderedAt, summary.Failures, nil
	m.attendedSince = summary.AttendedSince
	latest, saved := f.History.Latest(), lifecycle.History(w.Saved.History).Latest()
	if !summary.Save && latest != nil && saved != nil && latest.Number == saved.Number {
		m.inventory, m.inventoryNumber = w.Next.Inventory, latest.Number
	}
	if summary.Conclusive {
		m.concluded, m.stalls = new(""), nil
		if f.Inputs != nil {
			m.concluded = new(f.Inputs.Request)
		}
	}
	for _, result := range f.Results {
		if result.Kind != lifecycle.Stalled {
			continue
		}
		if m.stalls == nil {
			m.stalls = map[stall]time.Time{}
		}
		m.stalls[stall{f.Generation, result.Reason}] = result.Since
	}
}
