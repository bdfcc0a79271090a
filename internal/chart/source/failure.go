package source

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/refit-operator/refit/internal/netguard"
	"github.com/refit-operator/refit/pkg/render"
)

var (
	errNotFound  = errors.New("not found")
	errPlainHTTP = errors.New("plain HTTP")
)

// failure is an error whose text was written here, and so is safe to show.
type failure struct {
	causes []error
	text   string
}

func (f *failure) Error() string   { return f.text }
func (f *failure) Unwrap() []error { return f.causes }

func fail(cause error, format string, args ...any) *failure {
	return &failure{causes: []error{cause}, text: cause.Error() + ": " + fmt.Sprintf(format, args...)}
}

func unavailable(format string, args ...any) error { return fail(ErrUnavailable, format, args...) }

func tooLarge(what string, limit int) error {
	return fail(render.ErrLimit, "%s is larger than %g MiB", what, float64(limit)/mib)
}

func statusFailure(what string, code int) error {
	answer := fmt.Sprintf("the request for %s was answered %d %s", what, code, http.StatusText(code))
	switch code {
	case http.StatusUnauthorized, http.StatusForbidden:
		return fail(ErrDenied, "%s; check the URL, the chart's name and the Secret in spec.chart.secretRef", answer)
	case http.StatusNotFound:
		f := fail(ErrUnavailable, "%s; check the repository's URL", answer)
		f.causes = append(f.causes, errNotFound)
		return f
	default:
		return unavailable("%s", answer)
	}
}

// explain replaces the error of a request with one that is safe to show.
// Those of the HTTP and registry clients quote signed URLs and response
// bodies, so only parts that are known to be harmless are passed on.
func explain(err error) error {
	if rejection, ok := errors.AsType[*netguard.Refusal](err); ok {
		return rejection
	}
	if known, ok := errors.AsType[*failure](err); ok {
		return known
	}
	if cert, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return unavailable("%.300v; for a private authority, add ca.crt to the Secret in spec.chart.secretRef", cert.Err)
	}
	if status, ok := errors.AsType[*transport.Error](err); ok {
		return unlessNotFound(statusFailure("access to the registry", status.StatusCode))
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		// Without the local port, which would make every message a new one.
		return unavailable("%.300v", &net.OpError{Op: network.Op, Net: network.Net, Addr: network.Addr, Err: network.Err})
	}
	return explainUntyped(err)
}

// unlessNotFound keeps a server that is not a registry from being mistaken for one that lacks the chart.
func unlessNotFound(err error) error {
	if errors.Is(err, errNotFound) {
		return unavailable("the server is not an OCI registry; an HTTP repository's URL starts with https://")
	}
	return err
}

func explainUntyped(err error) error {
	timeout, isNetError := errors.AsType[net.Error](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch text := err.Error(); {
	case errors.Is(err, context.DeadlineExceeded), isNetError && timeout.Timeout():
		return unavailable("it did not answer in time")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, context.Canceled):
		return unavailable("the connection was closed early")
	case notTLS, errors.Is(err, http.ErrSchemeMismatch), errors.Is(err, errPlainHTTP):
		return unavailable("it does not answer over HTTPS")
	case strings.HasPrefix(text, "invalid realm"), strings.Contains(text, "refusing token-server redirect"):
		return &netguard.Refusal{Reason: "the registry's token service is a bare private or link-local address, or lacks HTTPS; give it a name and a certificate"}
	default:
		return unavailable("its answer could not be understood")
	}
}
