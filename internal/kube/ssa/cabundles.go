package ssa

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// caBundleKeys has the annotations and labels that ask OpenShift for a CA bundle in a ConfigMap, and the key that it gets.
var caBundleKeys = map[string]string{
	"service.beta.openshift.io/inject-cabundle":   "service-ca.crt",
	"service.alpha.openshift.io/inject-cabundle":  "service-ca.crt",
	"config.openshift.io/inject-trusted-cabundle": "ca-bundle.crt",
}

// replacedByCABundle returns the chart's keys of a ConfigMap that has got its bundle. The injector replaces all of the data, again after each repair.
func replacedByCABundle(intent, live *unstructured.Unstructured, ownership fields.Ownership) (replaced []fields.Pointer) {
	if intent.GroupVersionKind().GroupKind() != object.ConfigMap {
		return nil
	}
	for request, key := range caBundleKeys {
		isAsked := intent.GetAnnotations()[request] == "true" || intent.GetLabels()[request] == "true"
		if !isAsked || !slices.ContainsFunc(ownership.Others(fields.Pointer{"data", key}), func(m fields.Manager) bool { return !isPerson(m) && !isFormer(ownership, m) }) {
			continue
		}
		for _, field := range fields.ParsePointer("/data/*").Expand(intent.Object) {
			if _, present := field.Get(live.Object); !present || field[1] == key {
				replaced = append(replaced, field)
			}
		}
	}
	return replaced
}
