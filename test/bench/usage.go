package main

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

const (
	// ticksPerSecond is the unit of CPU time in /proc on every Linux platform.
	ticksPerSecond = 100
	// samplePeriod is far shorter than the life of a render worker, whose peak would go with it.
	samplePeriod = time.Second
)

// meter follows a process and its children.
type meter struct {
	pid int

	mu   sync.Mutex
	peak uint64
}

func startMeter(pid int, exited <-chan struct{}) *meter {
	m := &meter{pid: pid}
	go func() {
		for tick := time.Tick(samplePeriod); ; {
			select {
			case <-exited:
				return
			case <-tick:
				_, _, _ = m.usage() // The last reading reports a failure.
			}
		}
	}()
	return m
}

// usage returns the CPU time, that of ended children included, and the highest sum of the processes' peak resident memory.
func (m *meter) usage() (cpu time.Duration, peak uint64, err error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return 0, 0, err
	}
	for _, process := range processes {
		stat, err := process.Stat()
		if err != nil || (stat.PID != m.pid && stat.PPID != m.pid) {
			continue // Any process may end while the list is read.
		}
		cpu += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * time.Second / ticksPerSecond
		if status, err := process.NewStatus(); err == nil {
			peak += status.VmHWM
		}
	}
	if peak == 0 {
		return 0, 0, errors.New("the operator has ended")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.peak = max(m.peak, peak)
	return cpu, m.peak, nil
}

// machine describes the hardware, as far as /proc tells.
func machine() string {
	text := fmt.Sprint(runtime.NumCPU(), " cores")
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return text
	}
	if cpus, _ := proc.CPUInfo(); len(cpus) > 0 {
		text += " of " + cpus[0].ModelName
	}
	if memory, _ := proc.Meminfo(); memory.MemTotalBytes != nil {
		text += fmt.Sprintf(", %.0f GiB", float64(*memory.MemTotalBytes)/(1<<30))
	}
	return text
}
