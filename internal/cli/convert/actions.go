package convert

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	defaultTimeout = "5m"
	retryOnFailure = "RetryOnFailure"
)

// convertActions converts install, upgrade, rollback, uninstall and test. Where those disagree on what Refit has one setting for, upgrade wins.
func (c *conversion) convertActions() {
	c.convertTimeouts()
	c.convertRemediation()
	c.convertCRDs()
	flux := &c.flux
	c.spec.DisableHooks = c.shared("disableHooks", flux.Upgrade.DisableHooks, flux.Install.DisableHooks, flux.Rollback.DisableHooks, flux.Uninstall.DisableHooks)
	c.spec.DisableSchemaValidation = c.shared("disableSchemaValidation", flux.Upgrade.DisableSchemaValidation, flux.Install.DisableSchemaValidation)
	c.spec.Readiness = v1alpha1.Readiness{DisableWait: c.shared("disableWait", flux.Upgrade.DisableWait, flux.Install.DisableWait), HealthCheckExprs: flux.HealthCheckExprs}
	if c.shared("disableWaitForJobs", flux.Upgrade.DisableWaitForJobs, flux.Install.DisableWaitForJobs) {
		c.spec.Readiness.Ignore = []v1alpha1.ObjectSelector{{Kind: object.Job.Kind}}
	}
	c.noteIf(flux.Rollback.DisableWait && !flux.Upgrade.DisableWait || flux.Rollback.DisableWaitForJobs && !flux.Upgrade.DisableWaitForJobs,
		"spec.rollback: a rollback waits for what an upgrade does")
	c.noteIf(flux.WaitStrategy.Name == "legacy", "spec.waitStrategy: Refit waits as kstatus does, also for custom resources. List any exceptions in readiness.ignore")
	c.spec.Test = flux.Test.Test
	c.spec.Test.IgnoreFailures = c.shared("remediation.ignoreTestFailures",
		ptr.Deref(flux.Upgrade.Remediation.IgnoreTestFailures, flux.Test.IgnoreFailures), ptr.Deref(flux.Install.Remediation.IgnoreTestFailures, flux.Test.IgnoreFailures))
	keepsMore := flux.MaxHistory != nil && (*flux.MaxHistory == 0 || *flux.MaxHistory > lifecycle.MaxHistory)
	c.noteIf(keepsMore, "spec.maxHistory: Refit keeps %d revisions", lifecycle.MaxHistory)
	c.needless(flux.MaxHistory != nil && !keepsMore, "maxHistory")
	c.needless(flux.Interval != "", "interval")
	c.needless(flux.PersistentClient != nil, "persistentClient")
	c.noteUnconvertedActions("install", flux.Install)
	c.noteUnconvertedActions("upgrade", flux.Upgrade)
	c.noteUnconvertedActions("rollback", flux.Rollback)
	c.noteUnconvertedActions("uninstall", flux.Uninstall)
}

func (c *conversion) shared(field string, ofUpgrade bool, others ...bool) bool {
	c.noteIf(slices.Contains(others, !ofUpgrade), "%s is not the same for all actions, and Refit has one setting: all get that of spec.upgrade, which is %t", field, ofUpgrade)
	return ofUpgrade
}

func (c *conversion) convertTimeouts() {
	general := cmp.Or(c.flux.Timeout, defaultTimeout)
	upgrade, install := cmp.Or(c.flux.Upgrade.Timeout, general), cmp.Or(c.flux.Install.Timeout, general)
	c.verbatim["timeout"] = upgrade
	if !sameDuration(install, upgrade) {
		c.verbatim["install.timeout"] = install
	}
	for _, other := range [][2]string{{"test", c.flux.Test.Timeout}, {"rollback", c.flux.Rollback.Timeout}, {"uninstall", c.flux.Uninstall.Timeout}} {
		c.noteIf(other[1] != "" && !sameDuration(other[1], upgrade), "spec.%s.timeout is left out: spec.timeout, %s, holds for all but an install", other[0], upgrade)
	}
}

func sameDuration(a, b string) bool {
	x, errX := time.ParseDuration(a)
	y, errY := time.ParseDuration(b)
	return a == b || (errX == nil && errY == nil && x == y)
}

// retries returns an int64, or a placeholder.
func (a action) retries() any {
	switch count := a.Remediation.Retries; {
	case a.Strategy.Name == retryOnFailure:
		return int64(-1)
	case count.Type == intstr.String:
		return count.StrVal
	default:
		return max(int64(count.IntVal), -1)
	}
}

func (c *conversion) convertRemediation() {
	install, upgrade := c.flux.Install, c.flux.Upgrade
	isRetried, isEndless := upgrade.retries() != int64(0), upgrade.retries() == int64(-1)
	if isRetried {
		c.verbatim["retries"] = upgrade.retries()
	}
	if install.retries() != upgrade.retries() {
		c.verbatim["install.retries"] = install.retries()
	}
	c.noteIf(install.Strategy.Name != retryOnFailure && ptr.Deref(install.Remediation.RemediateLastFailure, false),
		"spec.install.remediation.remediateLastFailure: a failed install is not uninstalled")
	remediatesLast := ptr.Deref(upgrade.Remediation.RemediateLastFailure, isRetried)
	if upgrade.Strategy.Name == retryOnFailure || (!isRetried && !remediatesLast) {
		c.noteIf(upgrade.CleanupOnFail, "spec.upgrade.cleanupOnFail: without a rollback, the new objects of a failed upgrade stay, so that it can finish")
		return
	}
	c.spec.OnFailure = v1alpha1.FailureRollback
	c.needless(upgrade.CleanupOnFail, "upgrade.cleanupOnFail")
	c.noteIf(!remediatesLast && !isEndless, "spec.upgrade.remediation.remediateLastFailure: the last failure is rolled back too")
	c.noteIf(upgrade.Remediation.Strategy == "uninstall", "spec.upgrade.remediation.strategy: a failed upgrade is rolled back, and not uninstalled")
}

func (c *conversion) convertCRDs() {
	const skip, create, replace = "Skip", "Create", "CreateReplace"
	install, upgrade := cmp.Or(c.flux.Install.CRDs, create), cmp.Or(c.flux.Upgrade.CRDs, skip)
	if c.flux.Install.SkipCRDs {
		install = cmp.Or(c.flux.Install.CRDs, skip)
	}
	var exact bool
	switch {
	case upgrade == replace:
		exact = install == create || install == replace
	case upgrade == skip && install == skip:
		c.spec.CRDs, exact = v1alpha1.CRDsSkip, true
	default:
		c.spec.CRDs, exact = v1alpha1.CRDsCreate, install == create && (upgrade == skip || upgrade == create)
	}
	c.noteIf(!exact, "crds is %s for an install and %s for an upgrade, and Refit has one setting, which is %s", install, upgrade, cmp.Or(c.spec.CRDs, v1alpha1.CRDsApply))
}

// noteUnconvertedActions accounts for the fields of an action that nothing is converted from.
func (c *conversion) noteUnconvertedActions(name string, a action) {
	interval, _ := time.ParseDuration(a.Strategy.RetryInterval) // A placeholder may be anything.
	c.noteIf(interval > lifecycle.MaxRetryPause, "spec.%s.strategy.retryInterval: the pause before a retry grows only to %s", name, lifecycle.MaxRetryPause)
	c.needless(a.Strategy.RetryInterval != "" && interval <= lifecycle.MaxRetryPause, name+".strategy.retryInterval")
	c.noteIf(a.ServerSideApply == false || a.ServerSideApply == "disabled", "spec.%s.serverSideApply: Refit always applies server-side", name)
	c.noteIf(a.PreserveValues, "spec.%s.preserveValues: no values carry over, so add all that `helm get values` shows", name)
	c.noteIf(a.ChartNameChangeStrategy == "Reinstall", "spec.%s.chartNameChangeStrategy: another chart is an upgrade, and no reinstall", name)
	c.noteIf(a.KeepHistory, "spec.%s.keepHistory: an uninstall deletes the stored revisions", name)
	c.noteIf(a.DeletionPropagation == "orphan", "spec.%s.deletionPropagation: an uninstall deletes pods with their workloads. deletionPolicy: Orphan keeps both", name)
	c.noteIf(name == "uninstall" && a.DisableWait, "spec.uninstall.disableWait: an uninstall waits until its objects are gone")
	c.needless(a.DeletionPropagation != "" && a.DeletionPropagation != "orphan", name+".deletionPropagation")
	c.needless(a.Replace, name+".replace")
	c.needless(a.Force, name+".force")
	c.needless(a.Recreate, name+".recreate")
	c.needless(a.CleanupOnFail && name == "rollback", name+".cleanupOnFail")
	c.needless(a.DisableOpenAPIValidation, name+".disableOpenAPIValidation")
	c.needless(a.DisableTakeOwnership, name+".disableTakeOwnership")
}
