package kube

import (
	"fmt"
	"testing"

	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/netguard"
)

func TestKubeconfigsOfOneServerShareItsPings(t *testing.T) {
	remotes := NewRemotes(t.Context(), &netguard.Guard{}, nil)
	routeTo := func(namespace, cluster string) *route {
		connected, err := remotes.Connect(object.Owner{Namespace: namespace, Name: "app"}, fmt.Appendf(nil, `{apiVersion: v1, kind: Config,
  current-context: c, contexts: [{name: c, context: {cluster: k}}], clusters: [{name: k, cluster: {%s}}]}`, cluster))
		if err != nil {
			t.Fatal(err)
		}
		return connected.remote.route
	}
	const server = "server: 'https://edge.invalid'"
	first := routeTo("first", server)
	for cluster, shared := range map[string]bool{
		server: true, "server: 'https://other.invalid'": false, server + ", proxy-url: 'http://proxy.invalid'": false, server + ", tls-server-name: other": false,
	} {
		if got := routeTo("second", cluster) == first; got != shared {
			t.Errorf("%s: shared is %v", cluster, got)
		}
	}
}
