package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
)

const (
	logLines = 20
	logBytes = 256 << 10
)

// LogTail returns the last lines that a container has written.
func (c Client) LogTail(ctx context.Context, pod *corev1.Pod, container string, previous bool) (string, error) {
	ctx, cancel := c.context(WithBoundedAnswers(ctx))
	defer cancel()
	options := &corev1.PodLogOptions{Container: container, Previous: previous, TailLines: new(int64(logLines)), LimitBytes: new(int64(logBytes))}
	log, err := c.cluster.core.Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
	if err != nil {
		return "", err // The body is the server's, and not the container's.
	}
	return string(log), nil
}
