package rollout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/upgrade"
)

func owner(i int) object.Owner { return object.Owner{Kind: "ChartRelease", Name: fmt.Sprint(i)} }

// Whatever the order of events, the wave's bound holds, and no release is left waiting without a halt.
func TestRolloutsEndOrHalt(t *testing.T) {
	const size = 30
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		waves := upgrade.Waves{MaxParallel: 1 + random.IntN(8)}
		var pending, running []object.Owner
		f := New(waves, func(enqueued object.Owner) { pending = append(pending, enqueued) })
		for i := range size {
			pending = append(pending, owner(i))
		}
		var tally upgrade.Tally
		started := map[object.Owner]bool{}
		for len(pending)+len(running) > 0 {
			if i := random.IntN(len(pending) + len(running)); i < len(running) {
				outcome := Succeeded
				if random.IntN(6) == 0 {
					outcome = Failed
					tally.Failed++
				} else {
					tally.Succeeded++
				}
				f.Observe(running[i], Member{Rollout: "r", Outcome: outcome})
				running = slices.Delete(running, i, i+1)
				continue
			}
			next := pending[0]
			if pending = pending[1:]; started[next] {
				continue
			}
			if admitted, _ := f.Admit(next, "r"); admitted {
				started[next], running = true, append(running, next)
				f.Observe(next, Member{Rollout: "r", Outcome: Running})
			}
			if len(running) > min(tally.Succeeded+1, waves.MaxParallel) {
				t.Fatalf("seed %d: %d run after %+v", seed, len(running), tally)
			}
		}
		if len(started) < size && !waves.Halted(tally) {
			t.Fatalf("seed %d: only %d started, after %+v", seed, len(started), tally)
		}
	}
}

func TestAWithdrawnTurnPassesOn(t *testing.T) {
	var enqueued []object.Owner
	f := New(upgrade.Waves{}, func(o object.Owner) { enqueued = append(enqueued, o) })
	first, _ := f.Admit(owner(1), "r")
	second, _ := f.Admit(owner(2), "r")
	if !first || second {
		t.Fatalf("admitted %t and %t, want the canary alone", first, second)
	}
	f.Withdraw(owner(1))
	if second, _ = f.Admit(owner(2), "r"); !second || !slices.Contains(enqueued, owner(2)) {
		t.Errorf("admitted %t, enqueued %v", second, enqueued)
	}
}
