package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

const mebibyte = 1 << 20

type sample struct {
	elapsed, cpu time.Duration
	// ofChildren counts the requests for one object that is not a release.
	requests, writes, ofChildren int
	// peak is in bytes.
	peak uint64
}

type result struct {
	install, restamp, upgrade, idle, restart sample
	drift                                    time.Duration
	// installs has the time of each round's install.
	installs []time.Duration
	// editsAlone and editsBeside are a healthy release's, without and with bad ones in other namespaces.
	editsAlone, editsBeside latency
}

// medianOf takes each phase from the run in which its time was the median, and the rest from the first.
func medianOf(runs []result) result {
	median := func(phase func(result) sample) sample {
		sorted := slices.SortedFunc(slices.Values(runs), func(a, b result) int { return cmp.Compare(phase(a).elapsed, phase(b).elapsed) })
		return phase(sorted[len(sorted)/2])
	}
	r := runs[0]
	for _, run := range runs {
		r.installs = append(r.installs, run.install.elapsed)
	}
	r.install = median(func(r result) sample { return r.install })
	r.restamp = median(func(r result) sample { return r.restamp })
	r.upgrade = median(func(r result) sample { return r.upgrade })
	return r
}

func (r result) peakMiB() float64 {
	return float64(max(r.install.peak, r.restamp.peak, r.upgrade.peak, r.idle.peak, r.restart.peak)) / mebibyte
}

func (s sample) String() string {
	switch {
	case s.elapsed == 0:
		return ""
	case s.cpu == 0:
		return fmt.Sprintf("%.1f s, %d requests", s.elapsed.Seconds(), s.requests)
	default:
		return fmt.Sprintf("%.1f s, %.1f CPU-s, %d requests (%d writes)", s.elapsed.Seconds(), s.cpu.Seconds(), s.requests, s.writes)
	}
}

// results are by the name of their scenario.
type results map[string]result

func (all results) print(out io.Writer) {
	var phases, atRest, isolation []string
	for _, s := range scenarios() {
		r, measured := all[s.name]
		if !measured {
			continue
		}
		if r.editsBeside.edits > 0 {
			isolation = append(isolation, fmt.Sprintf("| %s | %s |", r.editsAlone, r.editsBeside))
			continue
		}
		memory := ""
		if r.peakMiB() > 0 {
			memory = fmt.Sprintf("%.0f MiB", r.peakMiB())
		}
		phases = append(phases, fmt.Sprintf("| %s | %s | %s | %s | %s |", s.name, r.install, r.restamp, r.upgrade, memory))
		if r.drift > 0 {
			atRest = append(atRest, fmt.Sprintf("| %s | %d requests, %.1f CPU-s | %d requests (%d writes), %.1f CPU-s | %.3f s |",
				s.name, r.idle.requests, r.idle.cpu.Seconds(), r.restart.requests, r.restart.writes, r.restart.cpu.Seconds(), r.drift.Seconds()))
		}
	}
	printTable(out, phases, "Scenario", "Install", "Operator upgrade that renders the same", "Upgrade", "Peak memory")
	printTable(out, atRest, "Scenario", "An idle minute", "First minute after a restart", "Drift repaired, median")
	printTable(out, isolation, "A healthy release alone", "Beside bad releases")
	all.printTargets(out)
}

func printTable(out io.Writer, rows []string, headings ...string) {
	if len(rows) > 0 {
		fmt.Fprintf(out, "\n| %s |\n|%s\n%s\n", strings.Join(headings, " | "), strings.Repeat("---|", len(headings)), strings.Join(rows, "\n"))
	}
}
