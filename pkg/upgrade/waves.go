package upgrade

const (
	defaultMaxParallel    = 32
	defaultMinFailures    = 2
	defaultFailurePercent = 25
)

// Waves paces a change that reaches many releases at once, such as a new
// operator or catalog. The zero value is the default policy.
type Waves struct {
	// MaxParallel is the most releases that upgrade at once. Zero means 32.
	MaxParallel int
	// MinFailures is the fewest failures that can halt a rollout. Zero means 2.
	MinFailures int
	// FailurePercent is the share of finished upgrades that may fail without
	// halting it. Zero means 25; at 100 a rollout never halts.
	FailurePercent int
}

// Tally counts the releases of one rollout that have started.
type Tally struct {
	Running, Succeeded, Failed int
}

// Halted reports whether at least MinFailures upgrades have failed and they
// are more than FailurePercent of those that finished.
func (w Waves) Halted(t Tally) bool {
	return t.Failed >= orDefault(w.MinFailures, defaultMinFailures) &&
		t.Failed*100 > orDefault(w.FailurePercent, defaultFailurePercent)*(t.Succeeded+t.Failed)
}

// Slots returns how many more upgrades may start now, which is none once the
// rollout is halted. One canary runs alone until one has succeeded. Each
// success then widens the wave by one, so that it doubles with every round,
// up to MaxParallel.
func (w Waves) Slots(t Tally) int {
	if w.Halted(t) {
		return 0
	}
	width := min(t.Succeeded+1, orDefault(w.MaxParallel, defaultMaxParallel))
	return max(width-t.Running, 0)
}

func orDefault(value, fallback int) int {
	if value <= 0 {
		return fallback
	}
	return value
}
