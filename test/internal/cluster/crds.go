package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Define applies the CRDs in a file, or in stdin if that is "-". It waits until discovery lists their kinds, which is later than they are Established.
func (c *Cluster) Define(ctx context.Context, stdin, file string) error {
	applied, err := c.Kubectl(ctx, stdin, "apply", "--server-side", "-f", file, "--output=name")
	if err != nil {
		return err
	}
	for _, crd := range strings.Fields(applied) {
		_, name, _ := strings.Cut(crd, "/")
		err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
			served, _ := c.Kubectl(ctx, "", "api-resources", "--output=name") // It lists the others if a group fails.
			return slices.Contains(strings.Fields(served), name), nil
		})
		if err != nil {
			return fmt.Errorf("waiting for %s to be served: %w", name, err)
		}
	}
	return nil
}
