package fault

import (
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// The API server tells some causes apart only in its message. All matching of
// those texts is here, so that a new Kubernetes version has one file to check.

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

// LacksPermission reports whether RBAC forbade a request. Admission and quotas answer Forbidden too.
func LacksPermission(err error) bool {
	return apierrors.IsForbidden(err) && (says(err, `" cannot `) || says(err, "not currently held"))
}

// IsWebhookDenial reports whether an admission webhook rejected a request. It may choose any status code.
func IsWebhookDenial(err error) bool { return says(err, "denied the request") }

// IsPolicyDenial reports whether a ValidatingAdmissionPolicy rejected a request.
func IsPolicyDenial(err error) bool { return says(err, "denied request") }

// IsMistyped reports whether an apply has a field of the wrong type. The status code is that of a server error.
func IsMistyped(err error) bool { return says(err, "failed to create typed patch object") }

// IsFlaw reports whether the server finds an object wrong in itself, whatever else the cluster has.
func IsFlaw(err error) bool {
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return !IsWebhookDenial(err) && !IsPolicyDenial(err) // Their answer may change.
	}
	return IsMistyped(err)
}

// ExceedsQuota reports whether a ResourceQuota has no room for an object.
func ExceedsQuota(err error) bool { return says(err, "exceeded quota") }

// SaysMissing reports whether a request was rejected because an object of that name does not exist.
func SaysMissing(err error, name string) bool {
	return (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) && !ExceedsQuota(err) &&
		says(err, name) && strings.Contains(strings.ToLower(err.Error()), "found")
}

// MayDependOnOthers reports whether a rejection may be due to another object: one that is missing, or one that admission reads.
func MayDependOnOthers(err error) bool { return says(err, "not found") || says(err, "denied") }

// SaysImmutable reports whether a rejection speaks of immutability. A webhook need not name the field.
func SaysImmutable(err error) bool { return says(err, "immutable") }

// RejectsNull reports whether a custom resource's schema forbids a null in it.
func RejectsNull(err error) bool {
	return apierrors.IsInvalid(err) && says(err, `Invalid value: "null"`)
}

// NamesDroppedVersion reports whether an apply failed because the custom resource's
// managedFields were written at a version that its CRD no longer has.
func NamesDroppedVersion(err error) bool { return says(err, "an invalid group/version") }

var unknownField = regexp.MustCompile(`(?m)(?:^\s*|\): )(\.[^\n]*?): field not declared in schema`)

// UnknownFields returns the paths in an apply that the server's schema lacks, such as .spec.ports[port=80].colour.
func UnknownFields(err error) (paths []string) {
	for _, match := range unknownField.FindAllStringSubmatch(err.Error(), -1) {
		paths = append(paths, match[1])
	}
	return paths
}
