package health

import (
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// maxCost is what Kubernetes allows one CEL expression.
const maxCost = 1_000_000

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.DefaultUTCTimeZone(true), ext.Strings(), ext.Sets())
})

// Rule reads the health of one kind as a user has described it.
type Rule []expression

type expression struct {
	name    string
	program cel.Program
	means   Health
}

// NewRule returns an error that names the expression which is not CEL.
func NewRule(check v1alpha1.HealthCheck) (rule Rule, err error) {
	for _, given := range []struct {
		name, text string
		means      Health
	}{
		{"inProgress", check.InProgress, Health{Awaited: "its rule inProgress holds"}},
		{"failed", check.Failed, Health{Awaited: "its rule failed holds", Failed: true}},
		{"current", check.Current, Health{}},
	} {
		if given.text == "" {
			continue
		}
		program, err := compile(given.text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", given.name, err)
		}
		rule = append(rule, expression{given.name, program, given.means})
	}
	return rule, nil
}

// compile checks no types, as an object's fields are known only when it is read.
func compile(text string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(text)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	return env.Program(parsed, cel.CostLimit(maxCost))
}

// Of takes an expression that cannot be evaluated for "not yet", as a new object has no status.
func (r Rule) Of(obj *unstructured.Unstructured) Health {
	observed, tracked, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	switch {
	case obj.GetDeletionTimestamp() != nil:
		return Health{Awaited: terminating(obj)}
	case tracked && observed != obj.GetGeneration():
		return Health{Awaited: "its controller has not seen the latest spec"}
	}
	for _, next := range r {
		result, _, err := next.program.Eval(obj.Object)
		if err != nil {
			return Health{Awaited: fmt.Sprintf("its rule %s cannot be evaluated: %v", next.name, err)}
		}
		holds, isBool := result.Value().(bool)
		if !isBool {
			return Health{Awaited: fmt.Sprintf("its rule %s gives a %s, and must give true or false", next.name, result.Type().TypeName())}
		}
		if holds {
			return next.means
		}
	}
	return Health{Awaited: "its rule current does not hold"}
}
