// Package helmlib installs releases with Helm's own library, for Refit to adopt.
package helmlib

import (
	"bytes"
	"io/fs"
	"log/slog"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/kube"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/test/internal/harness"
)

// Helm is at work on the release app. Like any binary that embeds Helm, it writes under the name of its binary, not as "helm".
type Helm struct {
	// ServerSide applies as Helm 4 does. Without it, it creates and patches as Helm 3 does.
	ServerSide bool

	c, storage *harness.Case
	config     *action.Configuration
}

// New installs into the namespace of c, and keeps its records in that of storage. Flux lets the two differ.
func New(c, storage *harness.Case, serverSide bool) Helm {
	flags := genericclioptions.NewConfigFlags(true).WithDiscoveryQPS(-1)
	flags.KubeConfig, flags.Namespace, flags.CacheDir = &c.Kubeconfig, &c.Namespace, new(c.T.TempDir())
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	c.Must(config.Init(flags, storage.Namespace, "secret"))
	return Helm{ServerSide: serverSide, c: c, storage: storage, config: config}
}

// load reads the one chart of a tree. The values are in flow style, without the braces.
func (h Helm) load(tree fs.FS, values string) (*chart.Chart, map[string]any) {
	entries, err := fs.ReadDir(tree, ".")
	h.c.Must(err)
	packed, err := render.LoadFS(tree, entries[0].Name())
	h.c.Must(err)
	loaded, err := loader.LoadArchive(bytes.NewReader(packed.Archive()))
	h.c.Must(err)
	parsed, err := loader.LoadValues(strings.NewReader("{" + values + "}"))
	h.c.Must(err)
	return loaded, parsed
}

// Install installs the chart of a tree.
func (h Helm) Install(tree fs.FS, values string) {
	h.c.T.Helper()
	h.InstallLoaded(h.load(tree, values))
}

// InstallLoaded waits for the hooks alone.
func (h Helm) InstallLoaded(loaded *chart.Chart, values map[string]any) {
	h.c.T.Helper()
	install := action.NewInstall(h.config)
	install.ReleaseName, install.Namespace, install.ServerSideApply = "app", h.c.Namespace, h.ServerSide
	install.WaitStrategy, install.Timeout, install.DisableOpenAPIValidation = kube.HookOnlyStrategy, h.c.Patience, true
	_, err := install.Run(loaded, values)
	h.c.Must(err)
}

// Upgrade upgrades to the chart of a tree.
func (h Helm) Upgrade(tree fs.FS, values string) error {
	upgrade := action.NewUpgrade(h.config)
	upgrade.Namespace, upgrade.ServerSideApply = h.c.Namespace, strconv.FormatBool(h.ServerSide)
	upgrade.WaitStrategy, upgrade.Timeout, upgrade.DisableOpenAPIValidation = kube.HookOnlyStrategy, h.c.Patience, true
	loaded, parsed := h.load(tree, values)
	_, err := upgrade.Run("app", loaded, parsed)
	return err
}

// Records counts Helm's Secrets.
func (h Helm) Records() int {
	var records corev1.SecretList
	h.storage.List(&records, client.MatchingLabels{"owner": "helm"})
	return len(records.Items)
}
