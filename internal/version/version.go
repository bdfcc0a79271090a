// Package version knows the version of this build.
package version

import "runtime/debug"

// Version is the next release's number, unless the linker sets another. So a
// plain `go install` of a clone has one too.
var Version = "0.2.0"

// Commit returns the commit that was built, or "" if Go did not record it.
func Commit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return ""
}
