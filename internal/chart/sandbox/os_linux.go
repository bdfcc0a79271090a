package sandbox

import (
	"fmt"
	"os"
	"syscall"
)

// executable names the running binary even after its file has been replaced.
func executable() (string, error) { return "/proc/self/exe", nil }

// limitGrowth caps the address space at its present size plus extra. Where that
// is not allowed, the periodic check is the only limit.
func limitGrowth(extra int64) {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return
	}
	var pages uint64
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		return
	}
	size := pages*uint64(os.Getpagesize()) + uint64(extra)
	_ = syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: size, Max: size})
}
