// Package packaging tests what is shipped: the manifests, the bundle, the
// catalog, the operator's image, and the operators that refit pack makes.
package packaging
