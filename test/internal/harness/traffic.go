package harness

import (
	"context"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/test/internal/load"
)

// NodeClient sends requests from within the real node's network, each on a new connection.
func (e *Env) NodeClient() *http.Client { return load.NewClient(e.Node.Dial) }

// ServiceURL returns that of a Service's first port, for NodeClient.
func (e *Env) ServiceURL(ctx context.Context, namespace, name string) (string, error) {
	var service corev1.Service
	if err := e.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &service); err != nil {
		return "", err
	}
	return fmt.Sprintf("http://%s:%d", service.Spec.ClusterIP, service.Spec.Ports[0].Port), nil
}
