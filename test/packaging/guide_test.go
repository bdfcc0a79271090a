package packaging

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/doctest"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestShipYourChartGuide(t *testing.T) {
	c := begin(t)
	kubeconfig, err := clientcmd.LoadFromFile(c.Kubeconfig)
	c.Must(err)
	kubeconfig.Contexts[kubeconfig.CurrentContext].Namespace = c.Namespace
	path := filepath.Join(t.TempDir(), "kubeconfig")
	c.Must(clientcmd.WriteToFile(*kubeconfig, path))

	page := doctest.Open(t, harness.Root("docs", "ship-your-chart.md"))
	c.Must(os.Symlink(harness.Root("manifests"), filepath.Join(page.Dir, "manifests")))
	page.Env = []string{
		"KUBECONFIG=" + path, "KUBECACHEDIR=" + t.TempDir(), "ARCHITECTURES=" + runtime.GOARCH,
		"REGISTRY=" + registry.Host, "REFIT_IMAGE=" + registry.Host + "/refit:" + harness.FirstVersion,
	}
	page.Provide("refit", refit(t))
	provide := func(name string) {
		binary, err := cluster.Tool(t.Context(), name)
		c.Must(err)
		page.Provide(name, binary)
	}
	provide("kubectl")

	operator := registry.Follow(c, "greeter-system", "greeter")
	page.Run("Pack the first release")
	page.Run("Try it")
	expectServing(c, operator, "greeter")
	keptEndpoints := c.KeepsEndpoints("welcome", 2, 2)
	c.Contains(page.Run("Pack an upgrade"), "recreates Deployment welcome", "spec.selector")
	keptEndpoints()
	provide("operator-sdk")
	page.RunRest()
}
