package kinds

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"testing"
)

func (p *project) freeAddress() string {
	p.T.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	p.Must(err)
	defer listener.Close()
	return listener.Addr().String()
}

func (p *project) answers(url string, status, protocol int) {
	p.T.Helper()
	// The operator makes its own certificate.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()
	p.Eventually(url, func() error {
		response, err := (&http.Client{Transport: transport}).Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != status || response.ProtoMajor != protocol {
			return fmt.Errorf("got %s %s", response.Proto, response.Status)
		}
		return nil
	})
}

func TestHelmOperatorsFlags(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.allowElection()
	p.chart("1.0.0", settings(message))
	probes, metrics := p.freeAddress(), p.freeAddress()

	old := p.refitListening("--metrics-addr="+metrics, "--health-probe-bind-address="+probes, "--enable-leader-election", "OPERATOR_NAME=web-lock",
		"OPERATOR_NAMESPACE=elsewhere", "--leader-election-namespace="+p.Namespace, "--watches-file=./watches.yaml",
		"--max-concurrent-reconciles=2", "--reconcile-period=5m", "--zap-log-level=debug", "--zap-encoder=console")
	p.put("name: site", "{}")
	p.ready("site")
	p.equal("whether the lease is held", p.leases()["web-lock"] != "", true)
	p.answers("http://"+probes+"/healthz", http.StatusOK, 1)
	p.answers("http://"+probes+"/readyz", http.StatusOK, 1)
	p.answers("http://"+metrics+"/metrics", http.StatusOK, 1)
	old.stop()

	metrics = p.freeAddress()
	p.refit("--metrics-bind-address="+metrics, "--metrics-secure", "--enable-http2")
	p.answers("https://"+metrics+"/metrics", http.StatusOK, 2)
	metrics = p.freeAddress()
	p.refit("--metrics-bind-address="+metrics, "--metrics-secure", "--metrics-require-rbac")
	p.answers("https://"+metrics+"/metrics", http.StatusUnauthorized, 1)
}

func TestABadStartIsRejected(t *testing.T) {
	p := begin(t)
	p.chart("1.0.0", settings(message))
	p.refit("--leader-elect", "--enable-leader-election").rejects("enable-leader-election", "none of the others")
	p.refit("--metrics-addr=0").rejects("metrics-addr", "none of the others")
	p.refit("--metrics-require-rbac").rejects("needs --metrics-secure")
	p.refit("--operator-version=latest").rejects(`"latest"`, "1.2.0")
	p.refit("--watches-file=missing.yaml").rejects("missing.yaml")

	p.write("watches.yaml", "- group: example.com\n  version: v1\n  kind: Web\n  chart: helm-charts/web\n  reconcilePeriod: often\n")
	p.refit().rejects("watches.yaml: line 5: reconcilePeriod")
	p.write("watches.yaml", "- {group: example.com, version: v1, kind: Unknown, chart: helm-charts/web}")
	p.refit().rejects("Unknown", "install its CRD")
	p.write("watches.yaml", "- {version: v1, kind: Node, chart: helm-charts/web}")
	p.refit().rejects("Node is cluster-scoped")
}
