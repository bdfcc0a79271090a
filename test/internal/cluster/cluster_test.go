package cluster

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

func TestCluster(t *testing.T) {
	c, err := Start(t.Context(), Options{PodStartDelay: 100 * time.Millisecond, Progress: t.Output()})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Stop()
	for _, step := range []struct {
		name string
		test func(*testing.T, *Cluster)
	}{
		{"pods", testPods}, {"claims", testPVCs}, {"audit", testAudit}, {"webhook", testWebhook}, {"restart", testRestart},
	} {
		t.Run(step.name, func(t *testing.T) { step.test(t, c) })
	}
}

func testPods(t *testing.T, c *Cluster) {
	const state = `{.status.phase} {.status.conditions[?(@.type=="Ready")].status} {..exitCode}`
	pods := []struct{ name, restart, behaviour, want string }{
		{"plain", "Always", "", "Running True"},
		{"unready", "Always", NeverReady, "Running False"},
		{"crashing", "Always", Fail, "Running False 1"},
		{"done", "OnFailure", "", "Succeeded False 0"},
		{"failed", "Never", Fail, "Failed False 1"},
		{"held", "Never", Hold, "Running True"},
	}
	for _, pod := range pods {
		args := []string{"run", pod.name, "--image=none", "--restart=" + pod.restart}
		if pod.behaviour != "" {
			args = append(args, "--annotations="+BehaviourAnnotation+"="+pod.behaviour)
		}
		run(t, c, "", args...)
	}
	for _, pod := range pods {
		expect(t, c, "pod/"+pod.name, state, pod.want)
	}
	run(t, c, "", "annotate", "pod", "held", "unready", BehaviourAnnotation+"-")
	expect(t, c, "pod/held", state, "Succeeded False 0")
	expect(t, c, "pod/unready", state, "Running True")

	run(t, c, "", "create", "deployment", "web", "--image=none", "--replicas=2")
	run(t, c, "", "expose", "deployment", "web", "--port=80")
	expect(t, c, "endpointslices", "{..ready}", "true true")
	run(t, c, "", "delete", "deployment/web", "--cascade=foreground", "--timeout=1m")
}

func testPVCs(t *testing.T, c *Cluster) {
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s},
  spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Ti}}}}`
	for name, class := range map[string]string{"default": "null", "fixed": "fixed", "unknown": "gp3"} {
		run(t, c, "---\n"+fmt.Sprintf(claim, name, class), "create", "-f-")
	}
	expect(t, c, "pvc", "{..phase}", "Bound Bound Bound")

	const grow = `--patch={"spec":{"resources":{"requests":{"storage":"2Ti"}}}}`
	run(t, c, "", "patch", "pvc/default", grow)
	expect(t, c, "pvc/default", "{.status.capacity.storage}", "2Ti")
	if _, err := c.Kubectl(t.Context(), "", "patch", "pvc/fixed", grow); err == nil || !strings.Contains(err.Error(), "must support resize") {
		t.Errorf("expanding a PVC of the class fixed was not rejected for its class: %v", err)
	}
	run(t, c, "", "delete", "pvc", "--all")
	expect(t, c, "pv", "{..name}", "")
}

func testAudit(t *testing.T, c *Cluster) {
	since := time.Now()
	cfg := c.UserConfig("root", "system:masters")
	cfg.UserAgent, cfg.Impersonate.UserName, cfg.Impersonate.Groups = "test", "other", []string{"system:masters"}
	configMaps := kubernetes.NewForConfigOrDie(cfg).CoreV1().ConfigMaps("default")
	watch, err := configMaps.Watch(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer watch.Stop()
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	if _, err := configMaps.Create(t.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		t.Fatal(err)
	}

	watched := AuditEvent{
		User: "root", Impersonated: "other", UserAgent: "test", Verb: "watch", Code: http.StatusOK,
		Resource: "configmaps", Namespace: "default", Path: "/api/v1/namespaces/default/configmaps",
	}
	created := watched
	created.Verb, created.Name, created.DryRun, created.Code = "create", "a", true, http.StatusCreated
	eventually(t, func() error {
		events, err := c.Audit(since)
		for i := range events {
			events[i].Time = time.Time{}
		}
		if err == nil && !slices.Equal(events, []AuditEvent{watched, created}) {
			err = fmt.Errorf("the log holds %+v", events)
		}
		return err
	})
}

func testWebhook(t *testing.T, c *Cluster) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusTeapot)
	}))
	defer server.Close()
	_, err := c.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(t.Context(), &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "local"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "local.test.refit.dev", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			ClientConfig: admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: encodePEM("CERTIFICATE", server.Certificate().Raw)},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"secrets"}},
			}},
		}},
	}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	eventually(t, func() error {
		_, err := c.Kubectl(t.Context(), "", "create", "secret", "generic", "a", "--dry-run=server")
		if answer := fmt.Sprint(err); !strings.Contains(answer, "status code 418") {
			return fmt.Errorf("the answer is %s", answer)
		}
		return nil
	})
}

func testRestart(t *testing.T, c *Cluster) {
	if err := c.RestartAPIServer(t.Context()); err != nil {
		t.Fatal(err)
	}
	run(t, c, "", "create", "job", "after", "--image=none")
	expect(t, c, "job/after", "{.status.succeeded}", "1")
}

func TestOnlyLoopbackIsDialled(t *testing.T) {
	for target, want := range map[string]string{
		"127.0.0.1:8443": "127.0.0.1:8443", "localhost:8443": "127.0.0.1:8443",
		"127.96.0.9:443": "", "198.18.0.2:443": "", "webhook.example:443": "", "127.0.0.1": "",
	} {
		if got, ok := localTarget(target); got != want || ok != (want != "") {
			t.Errorf("localTarget(%q) = %q, %t; want %q", target, got, ok, want)
		}
	}
}

func run(t *testing.T, c *Cluster, stdin string, args ...string) {
	t.Helper()
	if _, err := c.Kubectl(t.Context(), stdin, args...); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, c *Cluster, object, jsonPath, want string) {
	t.Helper()
	eventually(t, func() error {
		got, err := c.Kubectl(t.Context(), "", "get", object, "--output=jsonpath="+jsonPath)
		if err == nil && strings.TrimSpace(got) != want {
			err = fmt.Errorf("%s shows %q, want %q", object, got, want)
		}
		return err
	})
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	var last error
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	if err != nil {
		t.Fatal(last)
	}
}
