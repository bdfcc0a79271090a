package plan

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/transport"

	"github.com/refit-operator/refit/internal/kube/object"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// readOnly passes reads, dry runs and questions about permissions. So no mistake in the engine can make a plan write.
func readOnly(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if request.Method == http.MethodGet || request.URL.Query().Get("dryRun") == metav1.DryRunAll ||
			strings.Contains(request.URL.Path, "/apis/authorization.k8s.io/") {
			return next.RoundTrip(request)
		}
		return nil, fmt.Errorf("a plan changes nothing, so it does not send %s %s", request.Method, request.URL.Path)
	})
}

// standIn answers the reads of some Secrets and ConfigMaps as if they had been applied.
func standIn(inputs map[object.Key]*unstructured.Unstructured) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			for key, input := range inputs {
				path := fmt.Sprintf("/api/v1/namespaces/%s/%ss/%s", key.Namespace, strings.ToLower(key.Kind), key.Name)
				if request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, path) {
					body, err := input.MarshalJSON()
					return &http.Response{
						StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
						Body: io.NopCloser(bytes.NewReader(body)), Request: request,
					}, err
				}
			}
			return next.RoundTrip(request)
		})
	}
}
