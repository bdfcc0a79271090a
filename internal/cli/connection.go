package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // A kubeconfig may name it, as for kubectl.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/refit-operator/refit/internal/cli/releases"
	"github.com/refit-operator/refit/internal/kube"
)

// completionTimeout keeps the shell from hanging on a cluster that does not answer.
const completionTimeout = 3 * time.Second

var errNoCluster = errors.New("no cluster is configured: set KUBECONFIG, or pass --kubeconfig")

// connection holds kubectl's flags for reaching a cluster.
type connection struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

func (c *connection) bind(cmd *cobra.Command) {
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	// They are persistent so that help lists them apart from the command's own.
	flags := cmd.PersistentFlags()
	clientcmd.BindOverrideFlags(&c.overrides, flags, names)
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "the kubeconfig file to use")
	complete(cmd, "context", c.completeContexts)
	complete(cmd, "namespace", c.completeNamespaces)
	cmd.SetUsageFunc(usageWithConnection)
}

// usageWithConnection sums kubectl's flags up in a line: in full they would bury the command's own.
func usageWithConnection(cmd *cobra.Command) error {
	_, err := fmt.Fprintf(cmd.OutOrStderr(), "Usage:\n  %s\n\nExamples:\n%s\n\nFlags:\n%s\n%s\n", cmd.UseLine(), cmd.Example, cmd.LocalNonPersistentFlags().FlagUsages(),
		"It also takes kubectl's connection flags: -n, --kubeconfig, --context, --as, --server, --token and the rest.")
	return err
}

func (c *connection) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &c.overrides)
}

func (c *connection) config() (*rest.Config, error) {
	config, err := c.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errNoCluster
	} else if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	config.QPS = -1 // The server's priority and fairness sets the pace.
	return config, nil
}

// namespace returns that of -n or of the context.
func (c *connection) namespace() string {
	if c.namespaceGiven() {
		return c.overrides.Context.Namespace
	}
	if namespace, _, err := c.loader().Namespace(); err == nil {
		return namespace
	}
	return "default"
}

func (c *connection) namespaceGiven() bool { return c.overrides.Context.Namespace != "" }

func (c *connection) releases() (releases.Client, error) {
	config, err := c.config()
	if err != nil {
		return releases.Client{}, err
	}
	return releases.NewClient(config)
}

// cluster returns the cluster with its APIs discovered.
func (c *connection) cluster(cmd *cobra.Command) (*kube.Cluster, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	cluster, err := kube.NewCluster(cmd.Context(), config, kube.Options{})
	if err != nil {
		return nil, err
	}
	return cluster, cluster.Discover(0)
}

// find returns the release of any kind that NAME or KIND/NAME names.
func (c *connection) find(cmd *cobra.Command, reference string) (releases.Client, *releases.Found, error) {
	client, err := c.releases()
	if err != nil {
		return client, nil, err
	}
	found, err := client.Find(cmd.Context(), c.namespace(), reference)
	return client, found, err
}

func (c *connection) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, _ := c.loader().RawConfig() // Without one there is nothing to offer.
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}
