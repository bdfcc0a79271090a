package cli

import (
	"context"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// A completion that fails offers nothing: there is nowhere to show the error.

func complete(cmd *cobra.Command, flag string, offer cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(flag, offer) // It fails only for a flag that does not exist.
}

func (c *connection) completeReleases(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	if client, err := c.releases(); err == nil && len(args) == 0 {
		found, _ := client.List(ctx, c.namespace(), "")
		for _, release := range found {
			names = append(names, release.Owner.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (c *connection) completeNamespaces(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	config, err := c.config()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if client, err := corev1client.NewForConfig(config); err == nil {
		if list, err := client.Namespaces().List(ctx, metav1.ListOptions{}); err == nil {
			for _, namespace := range list.Items {
				names = append(names, namespace.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
