package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/refit-operator/refit/test/internal/process"
)

const (
	etcd              = "etcd"
	kwok              = "kwok"
	kubectl           = "kubectl"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"

	loopback    = "127.0.0.1"
	etcdDataDir = "etcd-data"

	// Generous, for a machine that starts several clusters while it compiles.
	startTimeout = 5 * time.Minute
)

func (c *Cluster) startAPIServer(ctx context.Context) (err error) {
	c.report("Starting etcd and the API server")
	var addresses [3]string
	for i := range addresses {
		if addresses[i], err = process.FreeAddress(); err != nil {
			return err
		}
	}
	etcdURL, peerURL, server := "http://"+addresses[0], "http://"+addresses[1], addresses[2]
	if err := c.createCredentials("https://" + server); err != nil {
		return err
	}
	if err := c.write(auditPolicyFile, auditPolicy); err != nil {
		return err
	}
	c.audit.path, c.audit.watches = c.path(auditLogFile), sets.New[string]()
	if c.client, err = kubernetes.NewForConfig(c.componentConfig("test-cluster")); err != nil {
		return err
	}
	err = c.run(etcd,
		"--data-dir="+c.path(etcdDataDir), "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL,
	)
	if err != nil {
		return err
	}
	if err := c.run(apiServer, c.apiServerFlags(etcdURL, strings.TrimPrefix(server, loopback+":"))...); err != nil {
		return err
	}
	return c.await(ctx, "the API server", c.apiServerReady)
}

func (c *Cluster) apiServerFlags(etcdURL, port string) []string {
	network := []string{"--advertise-address=" + loopback, "--service-cluster-ip-range=127.96.0.0/16", "--endpoint-reconciler-type=none"}
	if c.opts.RealNode {
		network = []string{"--advertise-address=" + realNodeIP, "--service-cluster-ip-range=" + realServiceRange, "--kubelet-preferred-address-types=InternalIP"}
	}
	return append(network,
		"--etcd-servers="+etcdURL,
		"--bind-address="+loopback, "--secure-port="+port,
		"--egress-selector-config-file="+c.path(egressConfigFile),
		"--client-ca-file="+c.path(caFile),
		"--tls-cert-file="+c.path(servingCertFile), "--tls-private-key-file="+c.path(servingKeyFile),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+c.path(servingKeyFile), "--service-account-signing-key-file="+c.path(servingKeyFile),
		"--authorization-mode=RBAC", "--allow-privileged",
		// No node controller runs that would lift the not-ready taint.
		"--disable-admission-plugins=TaintNodesByCondition",
		"--audit-policy-file="+c.path(auditPolicyFile), "--audit-log-path="+c.path(auditLogFile),
		// In megabytes: a rotation would lose the reader's place.
		"--audit-log-maxsize=1000000",
	)
}

func (c *Cluster) apiServerReady(ctx context.Context) error {
	return c.client.CoreV1().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
}

func (c *Cluster) startControllers(context.Context) error {
	c.report("Starting the controller manager and the scheduler")
	flags := map[string][]string{
		controllerManager: {
			"--leader-elect=false", "--secure-port=0", "--kube-api-qps=2000", "--kube-api-burst=4000",
			// Simulated nodes send no heartbeats, and a real one may be late with its own.
			"--controllers=*,-nodelifecycle",
			"--root-ca-file=" + c.path(caFile), "--service-account-private-key-file=" + c.path(servingKeyFile),
			"--flex-volume-plugin-dir=" + c.path("flex-volumes"),
			"--pvclaimbinder-sync-period=2s",
		},
		scheduler: {"--leader-elect=false", "--secure-port=0", "--kube-api-qps=2000", "--kube-api-burst=4000"},
	}
	for name, args := range flags {
		if err := c.runClient(name, args...); err != nil {
			return err
		}
	}
	return nil
}

// runClient starts a component that talks to the API server.
func (c *Cluster) runClient(name string, args ...string) error {
	kubeconfig, err := c.KubeconfigFor(c.componentConfig(name))
	if err != nil {
		return err
	}
	return c.run(name, append(args, "--kubeconfig="+kubeconfig)...)
}

// componentConfig is for a part of the cluster itself, which the audit log leaves out.
func (c *Cluster) componentConfig(name string) *rest.Config {
	return c.UserConfig("system:"+name, "system:masters", "refit:test-cluster")
}

func (c *Cluster) awaitControllers(ctx context.Context) error {
	return c.await(ctx, "the controller manager", func(ctx context.Context) error {
		if _, err := c.client.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{}); err != nil {
			return err
		}
		// Each aggregates the one before, so they fill up in turn.
		rules := 0
		for _, name := range []string{"view", "edit", "admin"} {
			role, err := c.client.RbacV1().ClusterRoles().Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			if len(role.Rules) <= rules {
				return fmt.Errorf("the role %s is not aggregated yet", name)
			}
			rules = len(role.Rules)
		}
		return nil
	})
}

// await polls until check passes, and gives up at once if a process has died.
func (c *Cluster) await(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		if err := c.failure(); err != nil {
			return false, err
		}
		last = check(ctx)
		return last == nil, nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("waiting for %s: %w", what, errors.Join(err, last))
	}
	return err
}
