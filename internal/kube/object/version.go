package object

import "k8s.io/apimachinery/pkg/util/resourceversion"

// IsNewer compares resource versions. It is false if they have no order, as an aggregated API's may not.
func IsNewer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order > 0
}
