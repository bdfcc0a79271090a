// Package rollout keeps the view across releases: whose turn it is in a rollout,
// and what is in flight. All of it follows from the releases' status, so it
// survives a restart without a record of its own.
package rollout

import (
	"slices"
	"sync"

	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// Fleet is safe for concurrent use.
type Fleet struct {
	waves   upgrade.Waves
	enqueue func(object.Owner)
	// workChanged has room for one signal.
	workChanged chan struct{}

	mu       sync.Mutex
	members  map[object.Owner]Member
	rollouts map[string]*rollout
	// wants says which rollout a release is queued in, or has a turn in.
	wants map[object.Owner]string
}

type rollout struct {
	tally upgrade.Tally
	queue []object.Owner
	// turns holds the releases that may start, and whose status does not show it yet.
	turns map[object.Owner]bool
}

// Progress describes one rollout.
type Progress struct {
	upgrade.Tally
	ID     string
	Queued int
	Halted bool
}

// New returns an empty fleet. It calls enqueue for a release whose turn has come, or whose rollout halts or resumes.
func New(waves upgrade.Waves, enqueue func(object.Owner)) *Fleet {
	return &Fleet{
		waves: waves, enqueue: enqueue, workChanged: make(chan struct{}, 1),
		members: map[object.Owner]Member{}, rollouts: map[string]*rollout{}, wants: map[object.Owner]string{},
	}
}

// Observe records what a release's status says. Forget undoes it.
func (f *Fleet) Observe(owner object.Owner, member Member) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.replace(owner, member)
	f.members[owner] = member
}

// Forget drops a release that is gone.
func (f *Fleet) Forget(owner object.Owner) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.withdraw(owner)
	f.replace(owner, Member{})
	delete(f.members, owner)
}

func (f *Fleet) replace(owner object.Owner, member Member) {
	before := f.members[owner]
	if !before.BusySince.Equal(member.BusySince) {
		select {
		case f.workChanged <- struct{}{}:
		default:
		}
	}
	if before.Rollout == member.Rollout && before.Outcome == member.Outcome {
		return
	}
	if before.Rollout == member.Rollout {
		f.change(member.Rollout, func(r *rollout) { r.count(before.Outcome, -1); r.count(member.Outcome, 1) })
		return
	}
	f.change(before.Rollout, func(r *rollout) { r.count(before.Outcome, -1) })
	f.change(member.Rollout, func(r *rollout) {
		r.count(member.Outcome, 1)
		delete(r.turns, owner)
	})
}

// Admit asks whether a release may start its part in a rollout. If not, it waits in the rollout's queue, and is reconciled again when it may.
func (f *Fleet) Admit(owner object.Owner, id string) (admitted bool, progress Progress) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.wants[owner] != id {
		f.withdraw(owner)
		f.wants[owner] = id
		f.change(id, func(r *rollout) { r.queue = append(r.queue, owner) })
	}
	r := f.rollouts[id]
	return r == nil || r.turns[owner] || !slices.Contains(r.queue, owner), f.progress(id)
}

// Withdraw gives up a release's position in the queue or its turn, if it has one.
func (f *Fleet) Withdraw(owner object.Owner) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.withdraw(owner)
}

func (f *Fleet) withdraw(owner object.Owner) {
	id := f.wants[owner]
	delete(f.wants, owner)
	f.change(id, func(r *rollout) {
		delete(r.turns, owner)
		r.queue = slices.DeleteFunc(r.queue, func(queued object.Owner) bool { return queued == owner })
	})
}

// change edits a rollout, then gives out the turns that are free.
func (f *Fleet) change(id string, edit func(*rollout)) {
	if id == "" {
		return
	}
	if f.rollouts[id] == nil {
		f.rollouts[id] = &rollout{turns: map[object.Owner]bool{}}
	}
	r := f.rollouts[id]
	halted := f.waves.Halted(r.tally)
	edit(r)
	if halted != f.waves.Halted(r.tally) {
		for _, queued := range r.queue {
			f.enqueue(queued)
		}
	}
	for len(r.queue) > 0 && f.waves.Slots(f.progress(id).Tally) > 0 {
		r.turns[r.queue[0]] = true
		f.enqueue(r.queue[0])
		r.queue = r.queue[1:]
	}
	if r.tally == (upgrade.Tally{}) && len(r.queue)+len(r.turns) == 0 {
		delete(f.rollouts, id)
	}
}

func (r *rollout) count(outcome Outcome, delta int) {
	switch outcome {
	case Running:
		r.tally.Running += delta
	case Succeeded:
		r.tally.Succeeded += delta
	case Failed:
		r.tally.Failed += delta
	case Excused:
	}
}

func (f *Fleet) progress(id string) Progress {
	progress := Progress{ID: id}
	if r := f.rollouts[id]; r != nil {
		progress.Tally, progress.Queued, progress.Halted = r.tally, len(r.queue), f.waves.Halted(r.tally)
		progress.Running += len(r.turns)
	}
	return progress
}

// HasHalted reports whether the releases that are known have failed often enough to halt a rollout.
func (f *Fleet) HasHalted(id string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.progress(id).Halted
}

// Rollouts describes every rollout that a release has had a part in, or waits for.
func (f *Fleet) Rollouts() (all []Progress) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id := range f.rollouts {
		all = append(all, f.progress(id))
	}
	return all
}

// Members calls visit for each release. visit must not call the fleet.
func (f *Fleet) Members(visit func(object.Owner, Member)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for owner, member := range f.members {
		visit(owner, member)
	}
}

// Work lists the handovers and hooks in flight.
func (f *Fleet) Work() (work []upgrade.Work) {
	f.Members(func(owner object.Owner, member Member) {
		if !member.BusySince.IsZero() {
			work = append(work, upgrade.Work{Release: owner.Namespace + "/" + owner.Name, Since: member.BusySince})
		}
	})
	return work
}

// WorkChanged signals, to one receiver, that Work may have changed.
func (f *Fleet) WorkChanged() <-chan struct{} { return f.workChanged }
