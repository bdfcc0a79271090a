package cli

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/internal/chart/sandbox"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/internal/operator/olm"
	"github.com/refit-operator/refit/manifests"
)

const (
	operatorName     = "refit"
	renderWorkers    = 2
	podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

type runFlags struct {
	operator.Options
	kubeconfig     string
	chartsDirs     []string
	shard          string
	defaultWindows string
	releaseMetrics bool
	logging        zap.Options
	own            ownKindFlags
}

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the operator",
		Long: `Run the operator against the cluster of KUBECONFIG, or the one it runs in.

WATCH_NAMESPACE, a comma-separated list, limits the namespaces whose releases are served.
OPERATOR_NAMESPACE is the operator's own; the default is the pod's, else the context's.
REFIT_<FLAG>, such as REFIT_TRUSTED_NAMESPACES, sets a flag that is not on the command line.

With a watches file, which is ./watches.yaml if that exists, it serves the kinds listed
there instead of ChartRelease, and has the flags and defaults of helm-operator.`,
		Example: "  refit run --charts-dir ./charts --trusted-namespaces platform",
		RunE:    func(cmd *cobra.Command, _ []string) error { return flags.run(cmd.Context(), cmd.Flags()) },
	}
	flags.bind(cmd.Flags())
	cmd.MarkFlagsMutuallyExclusive("leader-elect", "enable-leader-election")
	cmd.MarkFlagsMutuallyExclusive("metrics-bind-address", "metrics-addr")
	return cmd
}

func (f *runFlags) bind(set *pflag.FlagSet) {
	set.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig file to use")
	set.StringArrayVar(&f.chartsDirs, "charts-dir", nil, "a tree of chart directories and .tgz files to add to the built-in catalog; may be repeated")
	set.StringSliceVar(&f.TrustedNamespaces, "trusted-namespaces", nil, "namespaces whose releases have the operator's permissions, or * (default: the operator's own)")
	set.StringSliceVar(&f.AllowedRepositories, "allowed-repositories", nil, "prefixes of the repositories that releases may use (default: all)")
	set.BoolVar(&f.AllowLinkLocal, "allow-link-local", false, "let repositories and remote clusters have link-local addresses")
	set.BoolVar(&f.RequireVerification, "require-verification", false, "reject a chart from a repository unless spec.chart.verify says whose signature it has")
	set.StringToStringVar(&f.ImageMirrors, "image-mirror", nil, "FROM=TO replaces a registry, or a path in one, in the images of all releases; may be repeated")
	set.StringVar(&f.defaultWindows, "default-windows", "", "the maintenance windows of releases that have none, in YAML as for spec.windows")
	set.DurationVar(&f.RepositoryPollInterval, "repository-poll-interval", 10*time.Minute, "how often to ask repositories for new versions")
	set.IntVar(&f.Waves.MaxParallel, "rollout-max-parallel", 32, "how many releases a fleet rollout upgrades at once, at most")
	set.IntVar(&f.Waves.MinFailures, "rollout-min-failures", 2, "how many releases must fail before a fleet rollout halts")
	set.IntVar(&f.Waves.FailurePercent, "rollout-failure-percent", 25, "the share of finished releases that must have failed for a halt")
	set.BoolVar(&f.AllowDowngrade, "allow-downgrade", false, "work on releases that a newer operator version reconciled")
	set.DurationVar(&f.MaxUpgradeBlock, "max-upgrade-block", olm.DefaultLimit, "how long handovers and hooks may hold back an upgrade by OLM")
	set.IntVar(&f.Workers, "max-concurrent-reconciles", 16, "how many releases to reconcile at once")
	set.StringVar(&f.shard, "shard-selector", "", "serve only the releases that match this label selector, under a lease of their own")
	set.BoolVar(&f.LeaderElect, "leader-elect", false, "hold a lease, so that one of several replicas is active")
	set.DurationVar(&f.LeaseDuration, "leader-elect-lease-duration", operator.DefaultLeaseDuration, "how long another replica waits for a leader that has gone silent")
	set.DurationVar(&f.RenewDeadline, "leader-elect-renew-deadline", operator.DefaultRenewDeadline, "how long the leader goes on without an API server before it exits")
	set.DurationVar(&f.RetryPeriod, "leader-elect-retry-period", operator.DefaultRetryPeriod, "how often the lease is renewed, or asked for")
	set.StringVar(&f.LeaderElectionID, "leader-election-id", operatorName, "the name of that lease")
	set.StringVar(&f.ProbeAddress, "health-probe-bind-address", "0", "where to serve /healthz and /readyz, or 0 for nowhere")
	set.StringVar(&f.MetricsAddress, "metrics-bind-address", "0", "where to serve /metrics, or 0 for nowhere")
	set.BoolVar(&f.MetricsSecure, "metrics-secure", true, "serve metrics over TLS, to clients that may get /metrics")
	set.BoolVar(&f.releaseMetrics, "release-metrics", true, "serve four series for each release; turn it off for a very large fleet")
	set.StringVar(&f.LeaderElectionNamespace, "leader-election-namespace", "", "the namespace of that lease (default: the operator's own)")
	set.BoolVar(&f.MetricsHTTP2, "enable-http2", false, "offer HTTP/2 for secure metrics")
	f.bindOwnKinds(set)
	logging := flag.NewFlagSet("logging", flag.ContinueOnError)
	f.logging.BindFlags(logging)
	set.AddGoFlagSet(logging)
}

func (f *runFlags) run(ctx context.Context, set *pflag.FlagSet) error {
	if err := setFromEnvironment(set); err != nil {
		return err
	}
	f.Log = operator.QuietShutdown(ctx, zap.New(zap.UseFlagOptions(&f.logging)))
	runtimelog.SetLogger(f.Log)
	klog.SetLogger(f.Log)

	if err := f.completeOwnKinds(set); err != nil {
		return err
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := kubeconfig.ClientConfig()
	if err != nil {
		return fmt.Errorf("finding the cluster: %w", err)
	}
	if err := f.complete(kubeconfig, set); err != nil {
		return err
	}
	pool := sandbox.NewPool(renderWorkers)
	defer pool.Close()
	f.RenderUntrusted, f.NoReleaseMetrics = pool.Render, !f.releaseMetrics
	return operator.Run(ctx, config, f.Options)
}

// complete fills in what comes from the environment.
func (f *runFlags) complete(kubeconfig clientcmd.ClientConfig, set *pflag.FlagSet) (err error) {
	f.OperatorCondition, f.PodUID = os.Getenv("OPERATOR_CONDITION_NAME"), os.Getenv("OPERATOR_POD_UID")
	f.WatchNamespaces = strings.FieldsFunc(os.Getenv("WATCH_NAMESPACE"), func(r rune) bool { return r == ',' || r == ' ' })
	ofPod, _ := os.ReadFile(podNamespaceFile) // Outside a pod there is none.
	ofContext, _, _ := kubeconfig.Namespace()
	f.Namespace = cmp.Or(os.Getenv("OPERATOR_NAMESPACE"), strings.TrimSpace(string(ofPod)), ofContext)
	if len(f.Watches) > 0 { // helm-operator knows no OPERATOR_NAMESPACE, and its lease is to be shared.
		f.LeaderElectionNamespace = cmp.Or(f.LeaderElectionNamespace, strings.TrimSpace(string(ofPod)))
	}
	if !set.Changed("trusted-namespaces") {
		f.TrustedNamespaces = []string{f.Namespace}
	}
	if f.Shard, err = labels.Parse(f.shard); err != nil {
		return fmt.Errorf("--shard-selector: %w", err)
	}
	if err := yaml.UnmarshalStrict([]byte(f.defaultWindows), &f.DefaultWindows); err != nil {
		return fmt.Errorf(`--default-windows: %w. Write a list such as [{schedule: "0 2 * * 6", duration: 4h}]`, err)
	}
	f.Charts, err = catalogTrees(f.chartsDirs)
	return err
}

// catalogTrees returns the built-in charts, then those of each --charts-dir.
func catalogTrees(dirs []string) ([]fs.FS, error) {
	trees := []fs.FS{manifests.Charts}
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("--charts-dir %s is not a directory", dir)
		}
		trees = append(trees, os.DirFS(dir))
	}
	return trees, nil
}
