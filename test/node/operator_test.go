package node

import (
	"crypto/tls"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

const (
	operatorNamespace = "refit-system"
	// greedyTemplate takes memory until its process ends.
	greedyTemplate = `{{ $text := "x" }}{{ range until 64 }}{{ $text = print $text $text }}{{ end }}`
)

// operatorPod waits until the operator has one pod, which is ready.
func operatorPod(c *harness.Case) *corev1.Pod {
	c.T.Helper()
	var pods corev1.PodList
	c.Eventually("the operator's pod", func() error {
		if err := c.Client.List(c.T.Context(), &pods, client.InNamespace(operatorNamespace)); err != nil {
			return err
		}
		if len(pods.Items) != 1 {
			return fmt.Errorf("there are %d", len(pods.Items))
		}
		if status := pods.Items[0].Status; !slices.ContainsFunc(status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Ready }) {
			return fmt.Errorf("it has %+v", status)
		}
		return nil
	})
	return &pods.Items[0]
}

// Only a worker process can end at its memory limit and leave the operator running.
func TestRenderWorkersRunInTheReadOnlyContainer(t *testing.T) {
	c := begin(t)
	before := operatorPod(c)
	if !ptr.Deref(before.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem, false) {
		t.Fatal("the operator's container is not read-only")
	}
	c.Release("greedy", specOf(c, "greedy", struct{}{}))
	c.Stalled("greedy", v1alpha1.ReasonLimitExceeded, "512 MiB")
	c.Deploy("empty", specOf(c, "web", web{}))
	if was, is := before.Status.ContainerStatuses[0], operatorPod(c).Status.ContainerStatuses[0]; is.ContainerID != was.ContainerID {
		t.Errorf("the operator restarted: %+v", is)
	}
}

// The image's refit reads a chart from a repository whose authority is mounted as OpenShift documents it.
func TestTheImageTrustsAMountedAuthority(t *testing.T) {
	t.Parallel()
	c := begin(t)
	repository := httptest.NewUnstartedServer(&charts)
	defer repository.Close()
	address, err := c.Node.Expose(t.Context(), repository.Listener.Addr().String())
	c.Must(err)
	host, _, _ := strings.Cut(address, ":")
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	c.Must(err)
	pair, err := tls.X509KeyPair(certificate, key)
	c.Must(err)
	repository.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	repository.StartTLS()
	c.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: trusted}, data: {ca-bundle.crt: %q}}", certificate))
	for name, want := range map[string]struct{ path, phase string }{"mounted": {"/etc/pki/ca-trust/extracted/pem", "Succeeded"}, "elsewhere": {"/other", "Failed"}} {
		c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {restartPolicy: Never,
  containers: [{name: main, image: %q, command: [refit, check, %[3]q, %[3]q, --set, manifest=], volumeMounts: [{name: trusted, mountPath: %s}]}],
  volumes: [{name: trusted, configMap: {name: trusted, items: [{key: ca-bundle.crt, path: tls-ca-bundle.pem}]}}]}}`,
			name, env.Node.Registry.Host+"/refit:local", "https://"+address+"/verbatim:1.0.0", want.path))
		c.Kubectl("wait", "pod/"+name, "--for=jsonpath={.status.phase}="+want.phase, "--timeout=3m")
	}
	c.Contains(c.Kubectl("logs", "elsewhere"), "certificate")
}
