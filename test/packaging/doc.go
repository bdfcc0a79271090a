// Package packaging tests what is shipped: the manifests, the bundle, the
// catalog and the operator's image.
package packaging
