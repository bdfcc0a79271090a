package kube

import (
	"fmt"
	"strings"
	"testing"
)

func kubeconfig(cluster, user string) []byte {
	return fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: k, user: u}}],
  clusters: [{name: k, cluster: {%s}}], users: [{name: u, user: {%s}}]}`, cluster, user)
}

const (
	server = `server: "https://cluster.example"`
	token  = "token: MARKED"
)

var rejectedKubeconfigs = []struct {
	content []byte
	want    string
}{
	{kubeconfig(server, "exec: {command: MARKED}"), "exec plugin"},
	{kubeconfig(server, "auth-provider: {name: oidc}"), "exec plugin"},
	{kubeconfig(server, "tokenFile: MARKED"), "names a file"},
	{kubeconfig(server, "client-certificate: MARKED"), "names a file"},
	{kubeconfig(server, "client-key: MARKED"), "names a file"},
	{kubeconfig(server+", certificate-authority: MARKED", token), "names a file"},
	{kubeconfig(`server: "http://cluster.example"`, token), "https://"},
	{kubeconfig(`server: "https://u:MARKED@cluster.example"`, token), "https://"},
	{kubeconfig("", token), "current-context"},
	{kubeconfig(server, "token: [MARKED]"), "not a kubeconfig"},
	{nil, "current-context"},
}

func TestKubeconfigMustStandAlone(t *testing.T) {
	if config, err := parseKubeconfig(kubeconfig(server, token)); err != nil || config.BearerToken != "MARKED" {
		t.Errorf("a good kubeconfig gave %v, %v", config, err)
	}
	for _, tt := range rejectedKubeconfigs {
		if _, err := parseKubeconfig(tt.content); err == nil || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), "MARKED") {
			t.Errorf("%s gave %v, want %q and nothing quoted", tt.content, err, tt.want)
		}
	}
}

func FuzzKubeconfig(f *testing.F) {
	f.Add(kubeconfig(server, token))
	for _, tt := range rejectedKubeconfigs {
		f.Add(tt.content)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		config, err := parseKubeconfig(content)
		if err == nil && (config.ExecProvider != nil || config.AuthProvider != nil || config.BearerTokenFile+config.CAFile+config.CertFile+config.KeyFile != "") {
			t.Errorf("%s would run a binary or read a file", content)
		}
	})
}
