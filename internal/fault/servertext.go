package fault

import (
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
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

// IsAllocated reports whether another Service has a node port or an address. The server calls that invalid.
func IsAllocated(err error) bool { return says(err, "already allocated") }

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

// FailedToCall reports whether a request failed because a webhook of that name did not answer at an address.
func FailedToCall(err error, webhook, address string) bool {
	return says(err, `failed calling webhook "`+webhook+`"`) && (says(err, address) || !says(err, "https://"))
}

// IsWebhookDown reports whether some webhook that fails closed did not answer.
func IsWebhookDown(err error) bool { return says(err, "failed calling webhook") }

// Mentions reports whether a rejection has a name or a value as a word of its own.
func Mentions(err error, word string) bool {
	return err != nil && regexp.MustCompile(`(^|[^\w.-])`+regexp.QuoteMeta(word)+`($|[^\w-])`).MatchString(err.Error())
}

var quotaAmounts = regexp.MustCompile(`exceeded quota: .*?, requested: (\S+), used: (\S+), limited: (\S+)`)

// Shortage is what a ResourceQuota has too little of.
type Shortage struct{ requested, used, limited map[string]string }

// ShortageIn reads the message of an error, a condition or an event. It returns nil if no quota was exceeded.
func ShortageIn(message string) *Shortage {
	match := quotaAmounts.FindStringSubmatch(message)
	if match == nil {
		return nil
	}
	amounts := func(list string) map[string]string {
		parsed := map[string]string{}
		for entry := range strings.SplitSeq(list, ",") {
			name, amount, _ := strings.Cut(entry, "=")
			parsed[name] = amount
		}
		return parsed
	}
	return &Shortage{amounts(match[1]), amounts(match[2]), amounts(match[3])}
}

// Hopeless reports whether the request is more than the whole quota.
func (s *Shortage) Hopeless() bool { return s.exceededBy(s.requested) }

// Overdrawn reports whether more is in use than the quota allows, so that what is given up cannot be taken again.
func (s *Shortage) Overdrawn() bool { return s.exceededBy(s.used) }

func (s *Shortage) exceededBy(amounts map[string]string) bool {
	for name, text := range s.limited {
		limit, errLimit := resource.ParseQuantity(text)
		amount, errAmount := resource.ParseQuantity(amounts[name])
		if errLimit == nil && errAmount == nil && amount.Cmp(limit) > 0 {
			return true
		}
	}
	return false
}

// SchedulerNeedsRoom reports whether the scheduler would have a node for a pod if others left. It
// calls preemption "not helpful" on a node that is too small in itself, or wrong in another way.
func SchedulerNeedsRoom(message string) bool {
	return message != "" && (strings.Contains(message, "No preemption victims") || !strings.Contains(message, "Preemption is not helpful"))
}

// SchedulerLacksCapacity reports whether the scheduler misses something that any pod uses up.
func SchedulerLacksCapacity(message string) bool {
	return slices.ContainsFunc([]string{"Insufficient", "Too many pods", "max volume count", "topology spread", "ReadWriteOncePod"}, func(text string) bool {
		return strings.Contains(message, text)
	})
}
