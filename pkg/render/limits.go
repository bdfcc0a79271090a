package render

import "fmt"

const (
	mib = 1 << 20

	maxArchiveBytes  = 20 * mib
	maxUnpackedBytes = 100 * mib
	maxFiles         = 10_000
	// maxPathDepth bounds directories, nested subcharts and loops of symbolic links.
	maxPathDepth     = 32
	maxPathBytes     = 4096
	maxValuesDepth   = 100
	maxRenderedBytes = 64 * mib
	maxObjects       = 5000
	// Aliases in the output may add this much to it.
	maxAliasedBytes, maxAliasedItems = 16 * mib, 500_000
	maxMessageBytes                  = 2000

	maxGenerated      = 10_000
	maxGeneratedBytes = 8 * mib
	// Generated values that a render did not use are kept up to these bounds.
	maxUnused      = 1000
	maxUnusedBytes = 512 << 10
)

var errChartTooLarge = limitError("the unpacked chart is larger than %d MiB", maxUnpackedBytes/mib)

func limitError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrLimit, fmt.Sprintf(format, args...))
}
