package compat

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/refit-operator/refit/test/internal/harness"
)

// proxy stands between the released operator and the API server. With a fuse
// for each namespace, one process can be stopped at another write in each.
type proxy struct {
	kubeconfig string
	server     *httptest.Server
	upstream   http.RoundTripper
	fuses      sync.Map // namespace → *harness.Fuse
}

// startProxy serves on loopback, and passes requests on as the case's operator.
func startProxy(c *harness.Case) *proxy {
	c.T.Helper()
	config := c.OperatorConfig()
	target, err := url.Parse(config.Host)
	c.Must(err)
	p := &proxy{}
	p.upstream, err = rest.TransportFor(config)
	c.Must(err)
	relay, quiet := httputil.NewSingleHostReverseProxy(target), log.New(io.Discard, "", 0)
	relay.Transport, relay.ErrorLog = p, quiet
	p.server = httptest.NewUnstartedServer(relay)
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	c.T.Cleanup(p.close)
	config.Host, config.CAData = p.server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	p.kubeconfig, err = c.KubeconfigFor(config)
	c.Must(err)
	return p
}

func (p *proxy) RoundTrip(request *http.Request) (*http.Response, error) {
	_, inNamespace, _ := strings.Cut(request.URL.Path, "/namespaces/")
	namespace, _, _ := strings.Cut(inNamespace, "/")
	if fuse, found := p.fuses.Load(namespace); found {
		return fuse.(*harness.Fuse).Wrap(p.upstream).RoundTrip(request)
	}
	return p.upstream.RoundTrip(request)
}

func (p *proxy) close() {
	p.server.CloseClientConnections()
	p.server.Close()
}
