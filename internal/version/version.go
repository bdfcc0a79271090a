// Package version knows the version of this build.
package version

// Version is the next release's number, unless the linker sets another.
var Version = "0.1.0"
