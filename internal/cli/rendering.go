package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/analysis/offline"
	"github.com/refit-operator/refit/internal/chart/sandbox"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/cli/releasefile"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// rendering holds the flags of a command that renders releases, and asks a cluster only if there is one.
type rendering struct {
	subject
	offline      bool
	capabilities render.Capabilities
}

// workbench is what such a command works with. cluster may be nil.
type workbench struct {
	*releasefile.Set
	*offline.Renderer
	cluster *kube.Cluster
}

func (r *rendering) bind(cmd *cobra.Command) {
	r.subject.bind(cmd)
	cmd.Flags().BoolVar(&r.offline, "offline", false, "with -f, ask no cluster even if one is configured")
	bindCapabilities(cmd, &r.capabilities)
}

func (r *rendering) with(cmd *cobra.Command, args []string, work func(workbench) error) (err error) {
	if r.offline && len(args) > 0 {
		return errors.New("--offline needs -f FILE: a name is looked up in the cluster")
	}
	pool := sandbox.NewPool(1)
	defer pool.Close()
	bench := workbench{Renderer: &offline.Renderer{Repositories: source.NewRepositories(source.Options{}), RenderUntrusted: pool.Render, ImageMirrors: r.mirrors}}
	if bench.Set, err = r.read(cmd, args); err != nil {
		return err
	}
	if bench.Catalog, err = r.catalog(cmd); err != nil {
		return err
	}
	if bench.Capabilities = offline.WithUsualAPIs(r.capabilities); !r.offline {
		if bench.cluster, err = r.cluster(cmd); err == nil {
			bench.Capabilities = offline.WithAPIsOf(bench.cluster.APIs(), r.capabilities)
		} else if !errors.Is(err, errNoCluster) {
			return fmt.Errorf("%w; to do without the cluster, pass --offline", err)
		}
	}
	if len(r.files) > 0 && bench.cluster != nil {
		if err := bench.readHistories(cmd.Context()); err != nil {
			return err
		}
	}
	bench.Input = bench.input
	err = work(bench)
	warn(cmd, slices.Compact(bench.Warnings)...)
	return err
}

// readHistories gives each release of a file the history that it has in the cluster, as the choice of a version depends on that.
func (w workbench) readHistories(ctx context.Context) error {
	for _, release := range w.Releases {
		ref := object.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.ChartReleaseKind, Namespace: release.Namespace, Name: release.Name}
		live, err := w.cluster.As("").Get(ctx, ref)
		if err != nil && !apierrors.IsForbidden(err) {
			return fmt.Errorf("reading %s: %w; to do without the cluster, pass --offline", ref, err)
		}
		if live == nil {
			continue
		}
		stored, err := object.As[v1alpha1.ChartRelease](live)
		if err != nil {
			return err
		}
		release.Status.History = stored.Status.History
	}
	return nil
}

func (w workbench) input(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	if given := w.Inputs[ref.Key()]; given != nil || w.cluster == nil {
		return given, nil
	}
	return w.cluster.As("").Get(ctx, ref)
}
