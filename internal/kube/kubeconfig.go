package kube

import (
	"errors"
	"fmt"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/refit-operator/refit/internal/expansion"
)

// parseKubeconfig accepts only a kubeconfig that stands alone. Any other would
// run binaries or read files with the operator's permissions.
func parseKubeconfig(data []byte) (*rest.Config, error) {
	var file *clientcmdapi.Config
	err := expansion.NewBudget().Charge(data)
	if errors.Is(err, expansion.ErrLimit) {
		return nil, err
	}
	if err == nil {
		file, err = clientcmd.Load(data)
	}
	if err != nil {
		return nil, errors.New("it is not a kubeconfig") // The parser's error may quote credentials.
	}
	if err := checkSelfContained(file); err != nil {
		return nil, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("its current-context does not lead to a server and a user")
	}
	if server, err := url.Parse(config.Host); err != nil || server.Scheme != "https" || server.User != nil {
		return nil, errors.New("its server is not a plain https:// address")
	}
	return config, nil
}

func checkSelfContained(file *clientcmdapi.Config) error {
	for name, user := range file.AuthInfos {
		switch {
		case user.Exec != nil || user.AuthProvider != nil:
			return fmt.Errorf("user %q has an exec plugin or auth provider: give it a token or a client certificate", name)
		case user.TokenFile != "" || user.ClientCertificate != "" || user.ClientKey != "":
			return fmt.Errorf("user %q names a file: embed it, as `kubectl config view --flatten` does", name)
		}
	}
	for name, cluster := range file.Clusters {
		if cluster.CertificateAuthority != "" {
			return fmt.Errorf("cluster %q names a file: embed it, as `kubectl config view --flatten` does", name)
		}
	}
	return nil
}

// withoutResponse drops the body of an answer from an error: a tenant must not
// read, through a kubeconfig, what other servers tell the operator.
func withoutResponse(err error) error {
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return fmt.Errorf("it answers with status %d", answer.Status().Code)
	}
	if _, noAnswer := errors.AsType[*url.Error](err); err != nil && !noAnswer {
		return errors.New("it does not answer as a Kubernetes API server does")
	}
	return err
}
