// Package upgrade holds the decisions that carry a release from one version
// to the next: what its reconciledVersion means, which chart version to run, how many
// releases may change at once, when the operator itself may be replaced, and
// which changes to a CustomResourceDefinition are safe.
//
// Everything here is a pure function of its arguments. Nothing reads a
// cluster or a clock.
package upgrade
