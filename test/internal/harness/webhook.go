package harness

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Webhook serves admission requests on loopback. It returns the configuration of a validating webhook, gate.example.com, for the
// namespaces that have a label. The label and the rule are YAML in flow style, without the braces.
func Webhook(name, label, rule string, handler http.HandlerFunc) (configuration string, stop func()) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %s}, webhooks: [{
  name: gate.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 10, clientConfig: {url: %q, caBundle: %s},
  namespaceSelector: {matchLabels: {%s}}, rules: [{apiGroups: ["*"], apiVersions: [v1], %s}]}]}`,
		name, server.URL, base64.StdEncoding.EncodeToString(authority), label, rule), server.Close
}

// Webhook serves one for the namespace until the test ends.
func (c *Case) Webhook(rule string, handler http.HandlerFunc) (configuration string) {
	configuration, stop := Webhook("$NS", "kubernetes.io/metadata.name: $NS", rule, handler)
	c.T.Cleanup(stop)
	return configuration
}

// AwaitWebhook waits until the webhook fails a request.
func (c *Case) AwaitWebhook(probe func() error) {
	c.T.Helper()
	c.Eventually("the webhook to be called", func() error {
		err := probe()
		if err == nil {
			return errors.New("a request passed")
		}
		if !strings.Contains(err.Error(), "gate.example.com") {
			return err
		}
		return nil
	})
}

// RejectIf is a webhook that rejects the objects for which unwanted holds.
func RejectIf(unwanted func(object []byte) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			review.Response = &admissionv1.AdmissionResponse{
				UID: review.Request.UID, Allowed: !unwanted(review.Request.Object.Raw), Result: &metav1.Status{Message: "frozen for the holidays"},
			}
			_ = json.NewEncoder(w).Encode(review) // The API server reports a short answer.
		}
	}
}

// Hang is a server that never answers.
func Hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // Only then is the client's leaving noticed.
	<-r.Context().Done()
}
