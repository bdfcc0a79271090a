package main

import (
	"time"

	"github.com/prometheus/procfs"
)

// ticksPerSecond is the unit of CPU time in /proc on every Linux platform.
const ticksPerSecond = 100

// usage returns the CPU time of a process and its children, ended ones
// included, and the sum of the peak resident memory of those that still run.
func usage(pid int) (cpu time.Duration, peak uint64, err error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return 0, 0, err
	}
	for _, process := range processes {
		stat, err := process.Stat()
		if err != nil || (stat.PID != pid && stat.PPID != pid) {
			continue // Any process may end while the list is read.
		}
		cpu += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * time.Second / ticksPerSecond
		if status, err := process.NewStatus(); err == nil {
			peak += status.VmHWM
		}
	}
	return cpu, peak, nil
}
