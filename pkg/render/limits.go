package render

import "fmt"

const (
	mib = 1 << 20

	maxArchiveBytes  = 20 * mib
	maxUnpackedBytes = 100 * mib
	maxFiles         = 10_000
	// maxPathDepth bounds folders, nested subcharts and loops of symbolic links.
	maxPathDepth = 32
	maxPathBytes = 4096
	// maxValuesBytes is low because parsed YAML takes many times its size in memory.
	maxValuesBytes   = 4 * mib
	maxValuesDepth   = 100
	maxRenderedBytes = 64 * mib
	maxObjects       = 5000
)

func limitError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrLimit, fmt.Sprintf(format, args...))
}
