package tenancy

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// idleRemote deploys the ConfigMap app through a gateway.
func idleRemote(c *harness.Case) (*harness.Case, *gateway) {
	remote, target := remoteCase(c)
	g := startGateway(remote, "token")
	putKubeconfig(c, g.config("token"))
	tenant(c, harness.Chart("app", "1.0.0", configMap("app", "a")))
	c.Deploy("app", "chart: {name: app}, "+target)
	c.Event("Installed")
	return remote, g
}

func TestAnIdleReleaseNoticesThatItsClusterIsDead(t *testing.T) {
	t.Parallel()
	for name, die := range map[string]func(*gateway){
		"closed": func(g *gateway) { g.answer(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }) },
		"silent": func(g *gateway) { g.instead.Store(new(http.HandlerFunc(harness.Hang))) },
	} {
		t.Run(name, func(t *testing.T) {
			c := begin(t)
			remote, g := idleRemote(c)
			die(g)
			c.Stalled("app", v1alpha1.ReasonClusterUnreachable, g.URL) // The case's patience is the two minutes that are promised.
			remote.Delete("app", &corev1.ConfigMap{})
			g.instead.Store(nil)
			g.CloseClientConnections()
			c.Eventually("the repair", hasValue(remote, "app", "a"))
			c.Ready("app")
		})
	}
}

// The two clusters' resourceVersions differ, so one direction resumes from the future and the other from the past.
func TestARebuiltClusterIsRefilled(t *testing.T) {
	c := begin(t)
	remote, g := idleRemote(c)
	rebuilt := env.CaseIn(t, remote.Namespace)
	rebuilt.Apply(deployerBinding)
	for _, step := range []struct{ from, to *harness.Case }{{remote, rebuilt}, {rebuilt, remote}} {
		g.leadTo(step.to)
		g.CloseClientConnections()
		c.Eventually("the release to be put back", hasValue(step.to, "app", "a"))
		c.Ready("app")
		step.from.Delete("app", &corev1.ConfigMap{})
	}
}

func TestARestoreOfEtcdIsNoticed(t *testing.T) {
	t.Parallel()
	c := harness.NewEnv(t, cluster.Options{}).Case(t)
	chart := harness.Chart("app", "1.0.0", configMap("{{ .Release.Name }}", "{{ .Values.value }}"))
	first := c.Run(chart)
	c.Deploy("drifted", "chart: {name: app}, values: {value: a}")
	first.Stop()
	c.Delete("drifted", &corev1.ConfigMap{})
	c.Release("new", "chart: {name: app}, values: {value: a}")
	restore, err := c.SnapshotEtcd()
	c.Must(err)

	c.Run(chart)
	c.Deploy("new", "chart: {name: app}, values: {value: b}")
	c.Eventually("the repair", hasValue(c, "drifted", "a"))
	c.Must(restore(t.Context()))
	c.Eventually("the repair after the restore", hasValue(c, "drifted", "a"))
	c.Eventually("the install after the restore", hasValue(c, "new", "a"))
	c.Deploy("new", "chart: {name: app}, values: {value: c}")
}
