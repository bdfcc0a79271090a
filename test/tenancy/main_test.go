// Package tenancy tests that a release has only its author's permissions, harms no
// other, works in a remote cluster, and gives no Secret value away.
package tenancy

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

var (
	env *harness.Env
	// remoteEnv is the second control plane. It starts when a test first needs it.
	remoteEnv = sync.OnceValues(func() (*harness.Env, error) {
		started, err := harness.StartEnv(context.Background(), cluster.Options{})
		if err == nil {
			stopRemote = started.Stop
		}
		return started, err
	})
	stopRemote = func() {}
)

func TestMain(m *testing.M) {
	code := harness.Main(m, &env, cluster.Options{})
	stopRemote()
	os.Exit(code)
}

func begin(t *testing.T) *harness.Case {
	t.Helper()
	t.Parallel()
	return env.Case(t)
}

// tenant starts an operator that does not trust the case's namespace.
func tenant(c *harness.Case, trees ...fs.FS) *harness.Operator {
	return c.Start(harness.Setup{Untrusted: true, Charts: trees})
}

// alsoServing lets one operator serve a neighbour's namespace too.
func alsoServing(neighbour *harness.Case) func(*operator.Options) {
	return func(o *operator.Options) { o.WatchNamespaces = append(o.WatchNamespaces, neighbour.Namespace) }
}

func configMap(name, data string) string {
	return fmt.Sprintf("\n---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  value: %s\n", name, data)
}

const generatedSecret = `
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  password: {{ randAlphaNum 20 | quote }}
`

func password(c *harness.Case) string {
	c.T.Helper()
	return string(harness.Get[corev1.Secret](c, "login").Data["password"])
}

func putSecret(c *harness.Case, name string, data map[string]string) {
	c.T.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: name}, StringData: data}
	if c.Absent(name, &corev1.Secret{}) == nil {
		c.Must(c.Client.Create(c.T.Context(), secret))
	} else {
		c.Must(c.Client.Update(c.T.Context(), secret))
	}
}

// records returns the Secrets that hold the namespace's revisions.
func records(c *harness.Case) []corev1.Secret {
	c.T.Helper()
	var secrets corev1.SecretList
	c.List(&secrets, client.MatchingFields{"type": revision.SecretType})
	return secrets.Items
}

// hasValue returns a check that a ConfigMap made by configMap holds want.
func hasValue(c *harness.Case, name, want string) func() error {
	return func() error {
		var live corev1.ConfigMap
		if err := c.Read(name, &live); err != nil || live.Data["value"] == want {
			return err
		}
		return fmt.Errorf("ConfigMap %s holds %q, want %q", name, live.Data["value"], want)
	}
}

// wroteNothing requires that the operator has changed nothing since a time but its own binding.
func wroteNothing(c *harness.Case, since time.Time) {
	c.T.Helper()
	for _, write := range c.ChildWrites(since) {
		if write.Name != "refit:edit" {
			c.T.Errorf("the operator sent %s %s", write.Verb, write.Path)
		}
	}
}

func serve(t *testing.T, handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func charts(trees ...fs.FS) []fs.FS { return trees }
