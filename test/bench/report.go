package main

import (
	"fmt"
	"io"
	"time"
)

const mebibyte = 1 << 20

type sample struct {
	elapsed, cpu time.Duration
	// named counts the requests for one object.
	requests, writes, named int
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
	all.printTargets(out)
}
