package sandbox

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const memoryCheckInterval = 10 * time.Millisecond

func limitMemory(limit int64) {
	// The collector works harder well before the limit, so garbage does not count.
	debug.SetMemoryLimit(limit / 2)
	debug.SetMaxStack(int(limit / 4))
	// One huge allocation can be filled between two checks. Have the kernel reject it.
	limitGrowth(2 * limit)
}

// watchMemory exits the process if it uses more than limit before stop returns.
func watchMemory(limit int64) (stop func()) {
	done := make(chan struct{})
	go wait.Until(func() { checkMemory(limit) }, memoryCheckInterval, done)
	return func() {
		close(done)
		checkMemory(limit)
	}
}

func checkMemory(limit int64) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	if samples[0].Value.Uint64()-samples[1].Value.Uint64() > uint64(limit) {
		os.Exit(exitOutOfMemory)
	}
}
