package node

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

const (
	workloads = "resources: [deployments, statefulsets, daemonsets]"
	// exitKilled is a container's exit code after SIGKILL.
	exitKilled = 137
)

// This test is not parallel, as the others need the operator.
func TestKilledOperatorLosesNothing(t *testing.T) {
	// A rule matches the write at which the operator dies. At the first, no pod has a workload.
	points := []struct{ name, rule string }{
		{"before the new workloads", "operations: [CREATE], " + workloads},
		{"at the first deletion", "operations: [DELETE], " + workloads},
		{"at the first change of a pod", "operations: [UPDATE], resources: [pods]"},
		{"at the first change of a Service", "operations: [UPDATE], resources: [services]"},
		{"at the first new pod", "operations: [CREATE], resources: [pods]"},
	}
	if !long {
		points = points[:1]
	}
	for _, point := range points {
		t.Run(point.name, func(t *testing.T) {
			h := beforeHandover(t, changedValue)
			victim := operatorPod(h.Case)
			killed := atFirstWrite(h.Case, point.rule, func(ctx context.Context) error {
				var release v1alpha1.ChartRelease
				if err := errors.Join(h.Node.Kill(ctx, victim), h.Read("web", &release)); err != nil {
					return err
				}
				if release.Status.Handover == nil {
					return errors.New("no handover was under way")
				}
				return nil
			})
			h.start()
			h.Eventually("the operator to be killed", killed)
			replace(h.Case, victim)
			h.expectNoLoss()
		})
	}
}

// atFirstWrite holds up the namespace's first write that an admission rule matches, while act runs.
// The check that it returns passes once act has succeeded, and fails the test if act has failed.
func atFirstWrite(c *harness.Case, rule string, act func(context.Context) error) (acted func() error) {
	c.T.Helper()
	var active atomic.Bool
	outcome := make(chan error, 1)
	actOnce := sync.OnceFunc(func() { outcome <- act(c.T.Context()) })
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		active.Store(true)
		if !*request.DryRun {
			actOnce()
		}
		return admission.Allowed("")
	})})
	c.T.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	// The second rule is for the probe below.
	c.Apply(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{
  name: pause.example.com, admissionReviewVersions: [v1], sideEffects: NoneOnDryRun, timeoutSeconds: 30, failurePolicy: Ignore,
  clientConfig: {url: %q, caBundle: %s}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
  rules: [{apiGroups: ["*"], apiVersions: [v1], %s}, {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [limitranges]}]}]}`,
		server.URL, base64.StdEncoding.EncodeToString(authority), rule))
	c.Eventually("the webhook to be called", func() error {
		probe := &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "probe"}}
		if err := c.Client.Create(c.T.Context(), probe, client.DryRunAll); err != nil || active.Load() {
			return err
		}
		return errors.New("a request passed it by")
	})
	return func() error {
		select {
		case err := <-outcome:
			c.Must(err)
			return nil
		default:
			return errors.New("no write has matched " + rule)
		}
	}
}

// replace deletes the operator's pod once the kubelet has seen it die, so that no back-off builds up.
// Its successor waits for the lease, which nobody has released.
func replace(c *harness.Case, victim *corev1.Pod) {
	c.T.Helper()
	c.Eventually("the operator's exit code", func() error {
		var pod corev1.Pod
		if err := c.Client.Get(c.T.Context(), client.ObjectKeyFromObject(victim), &pod); err != nil {
			return err
		}
		status := pod.Status.ContainerStatuses[0]
		for _, ended := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
			if ended != nil && ended.ExitCode == exitKilled {
				return nil
			}
		}
		return fmt.Errorf("its container has %+v", status)
	})
	c.Must(c.Client.Delete(c.T.Context(), victim))
}
