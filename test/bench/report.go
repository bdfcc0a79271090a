package main

import (
	"fmt"
	"io"
	"time"
)

const mebibyte = 1 << 20

type sample struct {
	elapsed, cpu     time.Duration
	requests, writes int
	// peak is in bytes.
	peak uint64
}

type result struct {
	install, restamp, upgrade, idle, restart sample
	drift                                    time.Duration
}

func (r result) peakMiB() float64 {
	return float64(max(r.install.peak, r.restamp.peak, r.upgrade.peak, r.idle.peak, r.restart.peak)) / mebibyte
}

func (s sample) String() string {
	switch {
	case s.elapsed == 0:
		return ""
	case s.peak == 0:
		return fmt.Sprintf("%.1f s, %d requests", s.elapsed.Seconds(), s.requests)
	default:
		return fmt.Sprintf("%.1f s, %.1f CPU-s, %d requests (%d writes)", s.elapsed.Seconds(), s.cpu.Seconds(), s.requests, s.writes)
	}
}

// results are by the name of their scenario.
type results map[string]result

func (all results) print(out io.Writer) {
	fmt.Fprintln(out, "\n| Scenario | Install | Operator upgrade that renders the same | Upgrade | Peak memory |\n|---|---|---|---|---|")
	for _, s := range scenarios() {
		if r, measured := all[s.name]; measured {
			memory := ""
			if r.peakMiB() > 0 {
				memory = fmt.Sprintf("%.0f MiB", r.peakMiB())
			}
			fmt.Fprintf(out, "| %s | %s | %s | %s | %s |\n", s.name, r.install, r.restamp, r.upgrade, memory)
		}
	}
	fmt.Fprintln(out, "\n| Scenario | An idle minute | First minute after a restart | Drift repaired, median |\n|---|---|---|---|")
	for _, s := range scenarios() {
		if r := all[s.name]; r.drift > 0 {
			fmt.Fprintf(out, "| %s | %d requests, %.1f CPU-s | %d requests, %d of them writes, %.1f CPU-s | %.3f s |\n",
				s.name, r.idle.requests, r.idle.cpu.Seconds(), r.restart.requests, r.restart.writes, r.restart.cpu.Seconds(), r.drift.Seconds())
		}
	}
	all.printRatios(out)
}

func (all results) printRatios(out io.Writer) {
	peer, floor := all[fleetName("peer", 100)], all[fleetName("floor", 1000)]
	small, large := all[fleetName("refit", 100)], all[fleetName("refit", 1000)]
	fmt.Fprintln(out, "\n| Ratio | Measured | Target | |\n|---|---|---|---|")
	for _, r := range []struct {
		name     string
		of, to   float64
		target   float64
		isLowest bool
	}{
		{"install time, helm-operator ÷ Refit, at 100", peer.install.elapsed.Seconds(), small.install.elapsed.Seconds(), 5, true},
		{"install CPU, helm-operator ÷ Refit, at 100", peer.install.cpu.Seconds(), small.install.cpu.Seconds(), 20, true},
		{"upgrade time, helm-operator ÷ Refit, at 100", peer.upgrade.elapsed.Seconds(), small.upgrade.elapsed.Seconds(), 15, true},
		{"upgrade CPU, helm-operator ÷ Refit, at 100", peer.upgrade.cpu.Seconds(), small.upgrade.cpu.Seconds(), 50, true},
		{"install time, Refit ÷ floor, at 1,000", large.install.elapsed.Seconds(), floor.install.elapsed.Seconds(), 2, false},
		{"upgrade time, Refit ÷ floor, at 1,000", large.upgrade.elapsed.Seconds(), floor.upgrade.elapsed.Seconds(), 3, false},
		{"peak memory, Refit at 1,000 ÷ helm-operator at 100", large.peakMiB(), peer.peakMiB(), 1, false},
	} {
		if r.of == 0 || r.to == 0 {
			continue
		}
		ratio, bound, verdict := r.of/r.to, "at most", "missed"
		if r.isLowest {
			bound = "at least"
		}
		if ratio == r.target || (ratio > r.target) == r.isLowest {
			verdict = "met"
		}
		fmt.Fprintf(out, "| %s | %.2f | %s %g | %s |\n", r.name, ratio, bound, r.target, verdict)
	}
}
