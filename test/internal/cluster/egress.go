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
// connects only to servers on 127.0.0.1, or within the real node's network.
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
	server := &http.Server{Handler: http.HandlerFunc(c.tunnel), ReadHeaderTimeout: time.Minute}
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

func (c *Cluster) tunnel(w http.ResponseWriter, r *http.Request) {
	var upstream net.Conn
	var err error
	switch address, local := localTarget(r.RequestURI); {
	case local:
		upstream, err = net.Dial("tcp", address)
	case c.Node != nil:
		upstream, err = c.Node.Dial(r.Context(), "tcp", r.RequestURI)
	default:
		http.Error(w, "the test cluster dials only "+loopback, http.StatusForbidden)
		return
	}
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
	relay(buffered, client, upstream)
}

// relay copies both ways between a client and upstream, until either ends.
func relay(fromClient io.Reader, client io.Writer, upstream net.Conn) {
	go func() {
		_, _ = io.Copy(upstream, fromClient)
		_ = upstream.Close()
	}()
	_, _ = io.Copy(client, upstream)
}
