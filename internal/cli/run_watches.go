package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/spf13/pflag"

	"github.com/refit-operator/refit/internal/version"
	"github.com/refit-operator/refit/internal/watches"
)

// ownKindFlags are the flags of helm-operator that do not map directly to an operator option.
type ownKindFlags struct {
	watchesFile string
	requireRBAC bool
}

func (f *runFlags) bindOwnKinds(set *pflag.FlagSet) {
	set.StringVar(&f.own.watchesFile, "watches-file", "", "serve the kinds that this file lists, instead of ChartRelease (default: ./watches.yaml, if it exists)")
	set.StringVar(&f.Name, "operator-name", "", "the name in status.reconciledBy (default: $"+watches.EnvOperatorName+", else refit)")
	set.StringVar(&f.Version, "operator-version", "", "the version in status.reconciledVersion (default: $"+watches.EnvOperatorVersion+", else Refit's)")
	set.DurationVar(&f.ReconcilePeriod, "reconcile-period", time.Minute, "the period of the watches that give none")
	set.BoolVar(&f.SuppressOverrideValues, "suppress-override-values", false, "keep the values of overrideValues out of events")
	set.BoolVar(&f.own.requireRBAC, "metrics-require-rbac", true, "give secure metrics only to clients that may get /metrics")
	set.StringVar(&f.MetricsAddress, "metrics-addr", "0", "")
	set.BoolVar(&f.LeaderElect, "enable-leader-election", false, "")
	// These fail only for a flag that is not defined.
	_ = set.MarkDeprecated("metrics-addr", "use --metrics-bind-address")
	_ = set.MarkDeprecated("enable-leader-election", "use --leader-elect")
}

// completeOwnKinds names the operator, and reads the watches file if there is one.
func (f *runFlags) completeOwnKinds(set *pflag.FlagSet) (err error) {
	f.Name = cmp.Or(f.Name, os.Getenv(watches.EnvOperatorName), operatorName)
	if f.Version = cmp.Or(f.Version, os.Getenv(watches.EnvOperatorVersion)); f.Version == "" {
		f.Version = version.Version
	} else if _, err := semver.NewVersion(f.Version); err != nil {
		return fmt.Errorf("the operator's version %q is not one such as 1.2.0: correct --operator-version or %s", f.Version, watches.EnvOperatorVersion)
	}
	if _, err := os.Stat(watches.FileName); err == nil && !set.Changed("watches-file") {
		f.own.watchesFile = watches.FileName
	}
	if f.own.watchesFile != "" {
		if f.Watches, err = watches.Load(f.own.watchesFile); err != nil {
			return err
		}
		f.defaultAsHelmOperator(set)
	} else if set.NArg() > 0 { // helm-operator ignores them, as in "--leader-elect true".
		return fmt.Errorf("run takes flags only, and %q is none", set.Arg(0))
	}
	if f.own.requireRBAC && set.Changed("metrics-require-rbac") && !f.MetricsSecure {
		return errors.New("--metrics-require-rbac needs --metrics-secure")
	}
	f.MetricsOpen = !f.own.requireRBAC
	return nil
}

// defaultAsHelmOperator lets a Deployment that was written for helm-operator keep its probes, metrics and lease.
func (f *runFlags) defaultAsHelmOperator(set *pflag.FlagSet) {
	if !set.Changed("health-probe-bind-address") {
		f.ProbeAddress = ":8081"
	}
	if !set.Changed("metrics-bind-address") && !set.Changed("metrics-addr") {
		f.MetricsAddress = ":8080"
	}
	f.MetricsSecure = f.MetricsSecure && set.Changed("metrics-secure")
	f.own.requireRBAC = f.own.requireRBAC && set.Changed("metrics-require-rbac")
	if !set.Changed("leader-election-id") {
		// Not "refit": operators of different kinds may share a namespace.
		f.LeaderElectionID = cmp.Or(os.Getenv("OPERATOR_NAME"), strings.ToLower(f.Watches[0].Kind.GroupKind().String()))
	}
}
