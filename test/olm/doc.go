// Package olm installs and upgrades operators through the real Operator Lifecycle Manager, on the real node.
// OLM's binaries are given in the directory OLM_BIN. They run as pods, in the node's network, which has no way out.
package olm
