package pack

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
)

const (
	openShiftVersionsKey = "com.redhat.openshift.versions"
	featurePrefix        = "features.operators.openshift.io/"
	// openShiftLag is how far the minor version of OpenShift 4 is behind that of its Kubernetes.
	openShiftLag = 13
)

var (
	features = []string{"cnf", "cni", "csi", "disconnected", "fips-compliant", "proxy-aware", "tls-profiles", "token-auth-aws", "token-auth-azure", "token-auth-gcp"}
	// openShiftVersions matches a version and all later ones, one alone, or a range.
	openShiftVersions = regexp.MustCompile(`^=?v(\d+\.\d+)$|^v(\d+\.\d+)-v(\d+\.\d+)$`)
)

// OpenShift is what OpenShift's catalogs ask of a bundle.
type OpenShift struct {
	Versions string `json:"versions"`
	// Features overrides what pack knows of them.
	Features map[string]bool `json:"features"`
}

// openShiftFrom selects the versions of OpenShift whose every release has at least that Kubernetes.
func openShiftFrom(minKubeVersion string) string {
	kubernetes, err := semver.StrictNewVersion(minKubeVersion)
	if err != nil || kubernetes.LessThan(oldestKubernetes) { // That is reported for its own field.
		kubernetes = oldestKubernetes
	}
	return fmt.Sprint("v4.", kubernetes.Minor()+min(kubernetes.Patch(), 1)-openShiftLag)
}

func (c *Config) checkOpenShift() (p problems) {
	oldest, match := openShiftFrom(c.MinKubeVersion), openShiftVersions.FindStringSubmatch(c.OpenShift.Versions)
	isRecent := false
	if match != nil {
		first, err := semver.NewVersion(match[1] + match[2])
		last, lastErr := semver.NewVersion(match[1] + match[3])
		isRecent = err == nil && lastErr == nil && !first.LessThan(semver.MustParse(oldest)) && !last.LessThan(first)
	}
	p.require(isRecent, "openshift.versions", c.OpenShift.Versions,
		fmt.Sprintf("of the form %s, =%[1]s or %[1]s-v4.99, and begin no earlier, as minKubeVersion is %s", oldest, c.MinKubeVersion))
	for _, feature := range slices.Sorted(maps.Keys(c.OpenShift.Features)) {
		p.require(slices.Contains(features, feature), "a key of openshift.features", feature, "one of "+strings.Join(features, ", "))
	}
	return p
}

// featureAnnotations claims only what the vendor does, and that the operator runs disconnected if all its images have digests.
func (r *release) featureAnnotations() map[string]string {
	claims := map[string]bool{
		"disconnected": !slices.ContainsFunc(r.related, func(related operatorsv1alpha1.RelatedImage) bool { return !strings.Contains(related.Image, "@") }),
	}
	maps.Copy(claims, r.OpenShift.Features)
	annotations := map[string]string{}
	for _, feature := range features {
		annotations[featurePrefix+feature] = strconv.FormatBool(claims[feature])
	}
	return annotations
}

// warnOfListing names what the checks of OperatorHub's community catalog demand.
func (r *release) warnOfListing() {
	var missing []string
	for field, isSet := range map[string]bool{"listing.icon": r.Listing.Icon != "", "listing.links": len(r.Listing.Links) > 0, "listing.maintainers": len(r.Listing.Maintainers) > 0} {
		if !isSet {
			missing = append(missing, field)
		}
	}
	if len(missing) > 0 {
		slices.Sort(missing)
		r.report.warn("OperatorHub rejects a bundle without an icon, links or maintainers: to publish there, set %s", strings.Join(missing, ", "))
	}
}
