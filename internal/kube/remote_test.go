package kube

import (
	"errors"
	"fmt"
	"testing"

	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/netguard"
)

func TestKubeconfigsOfOneServerShareItsWorkers(t *testing.T) {
	remotes := NewRemotes(t.Context(), &netguard.Guard{}, nil)
	// Nothing is dialled: a link that is up is not probed.
	enter := func(namespace, cluster string) error {
		connected, err := remotes.Connect(object.Owner{Namespace: namespace, Name: "app"}, fmt.Appendf(nil, `{apiVersion: v1, kind: Config,
  current-context: c, contexts: [{name: c, context: {cluster: k}}], clusters: [{name: k, cluster: {%s}}]}`, cluster))
		if err != nil {
			t.Fatal(err)
		}
		connected.remote.down = nil
		_, err = connected.Enter()
		return err
	}
	const server = "server: 'https://edge.invalid'"
	for i := range maxRemoteReconciles {
		if err := enter(fmt.Sprint("team-", i), server); err != nil {
			t.Fatal(err)
		}
	}
	if err := enter("one-more", server); !errors.Is(err, ErrBusy) {
		t.Errorf("a further namespace got a worker for the same server: %v", err)
	}
	for _, other := range []string{"server: 'https://other.invalid'", server + ", proxy-url: 'http://proxy.invalid'"} {
		if err := enter("elsewhere", other); err != nil {
			t.Errorf("%s has to wait: %v", other, err)
		}
	}
}
