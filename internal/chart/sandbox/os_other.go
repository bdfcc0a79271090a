//go:build !linux

package sandbox

import "os"

func executable() (string, error) { return os.Executable() }

// limitGrowth does nothing here: the periodic check is the only limit.
func limitGrowth(int64) {}
