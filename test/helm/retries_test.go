package helm

import (
	"strings"
	"testing"

	"github.com/refit-operator/refit/api/v1alpha1"
)

func TestAFailedHookIsRetriedABoundedNumberOfTimes(t *testing.T) {
	c := begin(t)
	serve(c, settings, job("migrate", "helm.sh/hook: pre-install", ""))
	c.Release("app", app("1.0.0", "migrate: fail", "retries: 5, install: {retries: 1}"))
	c.Condition("app", v1alpha1.ConditionReconciling, v1alpha1.ReasonHookFailed, "retry 1 of 1 is due at")
	head := c.Stalled("app", v1alpha1.ReasonHookFailed).Status.History[0]
	equal(c, "the revision and its retries", []int32{head.Number, head.Retries}, []int32{2, 1})
	equal(c, "the runs", created(c, "jobs"), []string{"migrate", "migrate"})

	c.Release("app", app("1.0.0", "migrate: fail, a: 1", "retries: -1"))
	head = c.Condition("app", v1alpha1.ConditionReconciling, v1alpha1.ReasonHookFailed, "retry 1 is due at").Status.History[0]
	equal(c, "the retries of new inputs", head.Retries, 0)
}

func TestAnUpgradeIsRetriedAfterItsRollback(t *testing.T) {
	c := begin(t)
	install(c, "a: old", settings, strings.Replace(job("check", "helm.sh/hook: post-upgrade", ""), ".Values.check", `(lookup "v1" "ConfigMap" .Release.Namespace "cure") | empty | ternary "fail" ""`, 1))
	c.Release("app", app("1.0.0", "a: new", "retries: 3, onFailure: Rollback"))
	c.Condition("app", v1alpha1.ConditionReconciling, v1alpha1.ReasonRolledBack, "is due at")
	c.Apply(configMap("cure", ""))
	head := c.Ready("app").Status.History[0]
	equal(c, "the value, and that it was retried", []any{data(c, "settings")["a"], head.Retries > 0}, []any{"new", true})
}
