package main

import (
	"fmt"
	"io"
	"math"
	"slices"
)

// target is a bound on a figure. The figure is NaN if a scenario that it needs was not run.
type target struct {
	name    string
	figure  float64
	atLeast bool
	bound   float64
}

func atLeast(bound float64, name string, figure float64) target {
	return target{name, figure, true, bound}
}
func atMost(bound float64, name string, figure float64) target {
	return target{name, figure, false, bound}
}

func (t target) String() string {
	side, met := "at most", t.figure <= t.bound
	if t.atLeast {
		side, met = "at least", t.figure >= t.bound
	}
	verdict := "missed"
	if met {
		verdict = "met"
	}
	return fmt.Sprintf("| %s | %.3g | %s %g | %s |", t.name, t.figure, side, t.bound, verdict)
}

// figure reads one number from a result.
type figure func(result) float64

func installTime(r result) float64 { return r.install.elapsed.Seconds() }
func installCPU(r result) float64  { return r.install.cpu.Seconds() }
func upgradeTime(r result) float64 { return r.upgrade.elapsed.Seconds() }
func upgradeCPU(r result) float64  { return r.upgrade.cpu.Seconds() }

// atRest is for what only a thorough scenario measures.
func atRest(read figure) figure {
	return func(r result) float64 {
		if r.drift == 0 {
			return math.NaN()
		}
		return read(r)
	}
}

func (all results) of(scenario string, read figure) float64 {
	if r, measured := all[scenario]; measured {
		return read(r)
	}
	return math.NaN()
}

func (all results) ratio(above, below string, read figure) float64 {
	return all.of(above, read) / all.of(below, read)
}

// worstRound returns the lowest ratio of two scenarios' install times within one round.
func (all results) worstRound(above, below string) float64 {
	var ratios []float64
	for round := range min(len(all[above].installs), len(all[below].installs)) {
		ratios = append(ratios, all[above].installs[round].Seconds()/all[below].installs[round].Seconds())
	}
	if ratios == nil {
		return math.NaN()
	}
	return slices.Min(ratios)
}

// memoryNoise is how far the peaks of two runs of one scenario lie apart.
const memoryNoise = 1.05

func (all results) targets() []target {
	const peer, floor, small, large, huge = "peer-100", "floor-1000", "refit-100", "refit-1000", "refit-5000"
	targets := []target{
		atLeast(1.5, "Install time of the large chart, Helm ÷ Refit", all.ratio("large-helm", "large-refit", installTime)),
		atLeast(5, "Time to change one value of it, Helm ÷ Refit", all.ratio("large-helm", "large-refit", upgradeTime)),
		atMost(15, "Requests to change one value of it", all.of("large-refit", func(r result) float64 { return float64(r.upgrade.requests) })),
		atMost(2, "Seconds for an edit beside bad releases, 95th percentile", all.of("isolation", func(r result) float64 { return r.editsBeside.p95.Seconds() })),
		atMost(200, "MiB to reject an oversized input, at worst", all.of("oversized", result.peakMiB)),
		atLeast(5, "Install time at 100, helm-operator ÷ Refit", all.ratio(peer, small, installTime)),
		atLeast(5, "The same, in the worst round", all.worstRound(peer, small)),
		atLeast(25, "Install CPU at 100, helm-operator ÷ Refit", all.ratio(peer, small, installCPU)),
		atLeast(15, "Upgrade time at 100, helm-operator ÷ Refit", all.ratio(peer, small, upgradeTime)),
		atLeast(50, "Upgrade CPU at 100, helm-operator ÷ Refit", all.ratio(peer, small, upgradeCPU)),
		atMost(1.6, "Install time at 1,000, Refit ÷ floor", all.ratio(large, floor, installTime)),
		atMost(3, "Upgrade time at 1,000, Refit ÷ floor", all.ratio(large, floor, upgradeTime)),
		atMost(1, "Memory, Refit at 1,000 ÷ helm-operator at 100", all.ratio(large, peer, result.peakMiB)),
		atMost(0, "Requests in an idle minute at 1,000", all.of(large, atRest(func(r result) float64 { return float64(r.idle.requests) }))),
		atMost(0, "Writes after a restart at 1,000", all.of(large, atRest(func(r result) float64 { return float64(r.restart.writes) }))),
		atMost(0, "Requests for a child after a restart at 1,000", all.of(large, atRest(func(r result) float64 { return float64(r.restart.ofChildren) }))),
		atMost(0.1, "Seconds to repair drift at 1,000", all.of(large, atRest(func(r result) float64 { return r.drift.Seconds() }))),
		atMost(1, "Writes for each release when a new operator renders the same", all.of(large, func(r result) float64 { return float64(r.restamp.writes) / 1000 })),
		atMost(memoryNoise, "Memory with ÷ without 10,000 unrelated Secrets", all.ratio("secrets-100", small, result.peakMiB)),
	}
	targets = append(targets, all.growth("1,000 ÷ 100 releases", large, small, 10)...)
	targets = append(targets, all.growth("5,000 ÷ 1,000 releases", huge, large, 5)...)
	return append(targets, all.growth("2,000 ÷ 200 objects", "objects-2000", "objects-200", 10)...)
}

// growth requires time and memory to grow no faster than the work.
func (all results) growth(name, more, less string, work float64) []target {
	return []target{
		atMost(work, "Install time, "+name, all.ratio(more, less, installTime)),
		atMost(work, "Upgrade time, "+name, all.ratio(more, less, upgradeTime)),
		atMost(work, "Memory, "+name, all.ratio(more, less, result.peakMiB)),
	}
}

func (all results) printTargets(out io.Writer) {
	var rows []string
	for _, t := range all.targets() {
		if !math.IsNaN(t.figure) {
			rows = append(rows, t.String())
		}
	}
	printTable(out, rows, "Figure", "Measured", "Target", "Verdict")
}
