package cluster

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"net/netip"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BehaviourAnnotation on a pod makes it do something other than start and succeed.
const BehaviourAnnotation = "test.refit.dev/behaviour"

// The values of BehaviourAnnotation.
const (
	// NeverReady runs but is not ready, until the annotation is removed.
	NeverReady = "never-ready"
	// Fail exits with 1: the pod fails, or crash-loops if it restarts always.
	Fail = "fail"
	// Hold keeps a Job's pod running until the annotation is removed from the pod.
	Hold = "hold"
)

// EndpointSlices reject loopback addresses, so pods and nodes have theirs in
// the range reserved for benchmarks. Nothing dials them: see startEgress.
const (
	podRange  = "198.18.0.1/16"
	nodeRange = "198.19.0.0"
)

const stagesFile = "stages.yaml"

//go:embed stages.yaml.tmpl
var stages string

func (c *Cluster) writeStages() error {
	// kwok's own templates keep the usual delimiters.
	parsed, err := template.New(stagesFile).Delims("<%", "%>").Parse(stages)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if err := parsed.Execute(&out, c.opts); err != nil {
		return err
	}
	return c.write(stagesFile, out.Bytes())
}

func (c *Cluster) startSimulatedNodes(ctx context.Context) error {
	if err := c.writeStages(); err != nil {
		return err
	}
	address := netip.MustParseAddr(nodeRange)
	for i := range c.opts.Nodes {
		address = address.Next()
		if _, err := c.client.CoreV1().Nodes().Create(ctx, simulatedNode(i, address), metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	// kwok has no client-side rate limit.
	return c.runClient(kwok, "--config="+c.path(stagesFile), "--manage-all-nodes", "--cidr="+podRange, "--v=WARN")
}

func simulatedNode(index int, address netip.Addr) *corev1.Node {
	name := fmt.Sprintf("node-%d", index)
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("10k"),
		corev1.ResourceMemory:           resource.MustParse("100Ti"),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Ti"),
		corev1.ResourcePods:             resource.MustParse("20k"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname:     name,
			corev1.LabelOSStable:     "linux",
			corev1.LabelArchStable:   "amd64",
			corev1.LabelTopologyZone: fmt.Sprintf("zone-%d", index%3),
		}},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.String()}},
		},
	}
}
