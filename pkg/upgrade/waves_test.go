package upgrade

import (
	"math/rand/v2"
	"testing"
)

func TestWaves(t *testing.T) {
	for _, tt := range []struct {
		name   string
		waves  Waves
		tally  Tally
		slots  int
		halted bool
	}{
		{"canary", Waves{}, Tally{}, 1, false},
		{"canary runs alone", Waves{}, Tally{Running: 1}, 0, false},
		{"second canary", Waves{}, Tally{Failed: 1}, 1, false},
		{"two canaries failed", Waves{}, Tally{Failed: 2}, 0, true},
		{"widens", Waves{}, Tally{Succeeded: 3, Running: 1}, 3, false},
		{"full width", Waves{}, Tally{Succeeded: 500}, 32, false},
		{"over full", Waves{MaxParallel: 2}, Tally{Succeeded: 9, Running: 5}, 0, false},
		{"at the percentage", Waves{}, Tally{Succeeded: 6, Failed: 2}, 7, false},
		{"over the percentage", Waves{}, Tally{Succeeded: 5, Failed: 2}, 0, true},
		{"halts at once", Waves{MinFailures: 1}, Tally{Failed: 1}, 0, true},
		{"never halts", Waves{FailurePercent: 100}, Tally{Failed: 50}, 1, false},
	} {
		if slots, halted := tt.waves.Slots(tt.tally), tt.waves.Halted(tt.tally); slots != tt.slots || halted != tt.halted {
			t.Errorf("%s: %d slots, halted %v; want %d, %v", tt.name, slots, halted, tt.slots, tt.halted)
		}
	}
}

func TestRolloutsEndOrHaltWithinTheirWidth(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		w := Waves{MaxParallel: 1 + rng.IntN(40), MinFailures: rng.IntN(5), FailurePercent: rng.IntN(101)}
		waiting, failureRate := rng.IntN(200), rng.Float64()/2
		var tally Tally
		for {
			start := min(w.Slots(tally), waiting)
			waiting -= start
			tally.Running += start
			if tally.Running > w.MaxParallel || tally.Succeeded == 0 && tally.Running > 1 {
				t.Fatalf("%+v is too wide at %+v", w, tally)
			}
			if tally.Running == 0 {
				break
			}
			tally.Running--
			if rng.Float64() < failureRate {
				tally.Failed++
			} else {
				tally.Succeeded++
			}
		}
		if waiting > 0 && !w.Halted(tally) {
			t.Fatalf("%+v is stuck at %+v", w, tally)
		}
	}
}
