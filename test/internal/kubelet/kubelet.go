// Package kubelet runs an operator's Deployment for real, though the test
// cluster's nodes are simulated. It pulls the image, and runs its binary as a
// process with the pod's arguments and environment and its ServiceAccount's token.
package kubelet

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/process"
)

// Operator follows one Deployment.
type Operator struct {
	c        *harness.Case
	registry *Registry
	key      client.ObjectKey

	mu        sync.Mutex
	template  *corev1.PodTemplateSpec
	process   *process.Process
	addresses map[string]string
}

// Follow keeps a process running for a Deployment until the test ends. It starts
// one when the Deployment appears or its pod template changes, and stops it when that goes.
func (r *Registry) Follow(c *harness.Case, namespace, name string) *Operator {
	o := &Operator{c: c, registry: r, key: client.ObjectKey{Namespace: namespace, Name: name}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		wait.UntilWithContext(c.T.Context(), func(ctx context.Context) {
			if err := o.sync(ctx); err != nil && ctx.Err() == nil {
				c.T.Logf("running the Deployment %s: %v", o.key, err)
			}
		}, 250*time.Millisecond)
	}()
	c.T.Cleanup(func() { <-done })
	return o
}

// Image returns that of the process, or "" if none runs.
func (o *Operator) Image() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.template == nil {
		return ""
	}
	return o.template.Spec.Containers[0].Image
}

// Address returns where the process listens in place of a container port.
func (o *Operator) Address(port string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.addresses[port]
}

func (o *Operator) sync(ctx context.Context) error {
	var deployment appsv1.Deployment
	err := o.c.Client.Get(ctx, o.key, &deployment)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if equality.Semantic.DeepEqual(o.template, &deployment.Spec.Template) {
		return nil
	}
	if o.template != nil {
		_ = o.process.Stop() // A kubelet goes on however a container ends.
		o.template = nil
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return o.start(ctx, &deployment.Spec.Template)
}

func (o *Operator) start(ctx context.Context, template *corev1.PodTemplateSpec) error {
	container := template.Spec.Containers[0]
	root, config, err := o.registry.Pull(ctx, container.Image)
	if err != nil {
		return err
	}
	kubeconfig, err := o.kubeconfig(ctx, template.Spec.ServiceAccountName)
	if err != nil {
		return err
	}
	argv := slices.Concat(container.Command, container.Args)
	if len(argv) < len(config.Entrypoint) || !slices.Equal(argv[:len(config.Entrypoint)], config.Entrypoint) {
		return fmt.Errorf("it runs %q, but the image's entry point is %q", argv, config.Entrypoint)
	}
	argv[0] = filepath.Join(root, argv[0])
	if err := o.movePorts(container.Ports, argv); err != nil {
		return err
	}
	env := slices.Concat(config.Env, o.environment(template), []string{"KUBECONFIG=" + kubeconfig})
	command := process.Command{Argv: argv, Dir: filepath.Join(root, config.WorkingDir), Env: env}
	if o.process, err = command.StartFor(o.c.T); err == nil {
		o.template = template
	}
	return err
}

func (o *Operator) kubeconfig(ctx context.Context, account string) (string, error) {
	var request authenticationv1.TokenRequest
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: o.key.Namespace, Name: account}}
	if err := o.c.Client.SubResource("token").Create(ctx, owner, &request); err != nil {
		return "", err
	}
	config := rest.AnonymousClientConfig(o.c.Config)
	config.BearerToken = request.Status.Token
	return o.c.KubeconfigFor(config)
}

// movePorts rewrites each flag of the form --name=:PORT to a free port on loopback.
func (o *Operator) movePorts(ports []corev1.ContainerPort, argv []string) error {
	o.addresses = map[string]string{}
	for _, port := range ports {
		address, err := process.FreeAddress()
		if err != nil {
			return err
		}
		o.addresses[port.Name] = address
		for i, arg := range argv {
			if flag, ok := strings.CutSuffix(arg, fmt.Sprint("=:", port.ContainerPort)); ok {
				argv[i] = flag + "=" + address
			}
		}
	}
	return nil
}

func (o *Operator) environment(template *corev1.PodTemplateSpec) (env []string) {
	fields := map[string]string{"metadata.namespace": o.key.Namespace}
	for key, value := range template.Annotations {
		fields["metadata.annotations['"+key+"']"] = value
	}
	for _, variable := range template.Spec.Containers[0].Env {
		if from := variable.ValueFrom; from != nil && from.FieldRef != nil {
			variable.Value = fields[from.FieldRef.FieldPath]
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}
