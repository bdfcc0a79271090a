// Package olm installs and upgrades operators with the real Operator Lifecycle Manager.
//
// OLM_BIN names a directory with its binaries olm and catalog. They and opm listen
// on every interface, so the tests run, with their cluster, in a Linux network
// namespace that has only loopback.
package olm
