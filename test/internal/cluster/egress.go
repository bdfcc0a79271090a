package cluster

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"time"
)

const egressConfigFile = "egress.yaml"

const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}
- name: controlplane
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}
`

// startEgress serves the proxy through which the API server reaches webhooks,
// aggregated APIs, pods and nodes. Charts choose those addresses, so it
// connects only to servers on 127.0.0.1.
func (c *Cluster) startEgress(context.Context) error {
	// Options.Dir may be longer than a socket's path can be.
	dir, err := c.tempDir()
	if err != nil {
		return err
	}
	socket := filepath.Join(dir, "egress")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(tunnel), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	c.onStop(func() { _ = server.Close() })
	return c.write(egressConfigFile, fmt.Appendf(nil, egressConfig, socket))
}

// localTarget returns the address to dial for a target on this machine.
func localTarget(target string) (string, bool) {
	host, port, err := net.SplitHostPort(target)
	if err != nil || host != loopback && host != "localhost" {
		return "", false
	}
	return net.JoinHostPort(loopback, port), true
}

func tunnel(w http.ResponseWriter, r *http.Request) {
	address, ok := localTarget(r.RequestURI)
	if !ok {
		http.Error(w, "the test cluster dials only "+loopback, http.StatusForbidden)
		return
	}
	upstream, err := net.Dial("tcp", address)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer upstream.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(upstream, buffered)
		_ = upstream.Close()
	}()
	_, _ = io.Copy(client, upstream)
}
