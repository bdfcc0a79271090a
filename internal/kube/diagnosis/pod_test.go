package diagnosis

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func causeOf(t *testing.T, status string, warnings ...*corev1.Event) Cause {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte("{"+status+"}"), &pod.Status); err != nil {
		t.Fatal(err)
	}
	return ofPod(pod, warnings, noon)
}

func container(fields string) string {
	return "containerStatuses: [{name: main, image: app, " + fields + "}]"
}

func warning(reason, message string) *corev1.Event {
	return &corev1.Event{LastTimestamp: metav1.NewTime(noon), Reason: reason, Message: message, InvolvedObject: corev1.ObjectReference{FieldPath: "spec.containers{main}"}}
}

func TestOfPod(t *testing.T) {
	const killed = "state: {running: {startedAt: '2026-01-01T11:59:59Z'}}, restartCount: 1, lastState: {terminated: {exitCode: 137}}"
	for name, tt := range map[string]struct {
		status  string
		warning *corev1.Event
		want    string
	}{
		"starting":                {container("state: {waiting: {reason: ContainerCreating}}"), nil, ""},
		"recovered":               {container("ready: true, " + killed), nil, ""},
		"an init container ended": {"initContainerStatuses: [{name: a, state: {terminated: {exitCode: 0}}}]", nil, ""},
		"a mount that has worked": {container("state: {running: {}}"), warning("FailedMount", "timed out"), ""},
		"a mount":                 {container("state: {waiting: {}}"), warning("FailedMount", "timed out"), "cannot start: timed out"},
		"evicted":                 {"phase: Failed, reason: Evicted, message: low on disk", nil, "Evicted: low on disk"},
		"a bad image name":        {container("state: {waiting: {reason: InvalidImageName}}"), nil, "cannot pull the image app"},
		"out of memory":           {container("state: {terminated: {exitCode: 137, reason: OOMKilled}}"), nil, "out of memory"},
		"a liveness probe":        {container(killed), warning("Unhealthy", "Liveness probe failed: 500"), "Liveness probe failed"},
		"a crash, and so a probe": {container(killed), warning("Unhealthy", "Readiness probe failed: refused"), "exit code 137"},
		"an old OOM kill":         {container("state: {running: {}}, lastState: {terminated: {reason: OOMKilled}}"), warning("Unhealthy", "Readiness probe failed"), "Readiness probe failed"},
		"a crash at the start":    {container("state: {terminated: {exitCode: 3}}"), warning("Unhealthy", "Startup probe failed: refused"), "exit code 3"},
		"a slow init container":   {"initContainerStatuses: [{name: wait, state: {running: {}}}]", nil, "the init container wait"},
		"it ends and must not":    {container("restartCount: 2, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 0}}"), nil, "exit code 0"},
	} {
		got := causeOf(t, tt.status, cmp.Or(tt.warning, &corev1.Event{}))
		if got.Found() != (tt.want != "") || !strings.Contains(got.Text, tt.want) {
			t.Errorf("%s: got %q, want %q", name, got.Text, tt.want)
		}
	}
}

func TestTheKeyOutlastsChangesOfText(t *testing.T) {
	scheduling := "conditions: [{type: PodScheduled, status: 'False', message: '%s'}]"
	for _, same := range [][2]string{
		{container("state: {waiting: {reason: ErrImagePull, message: not found}}"), container("state: {waiting: {reason: ImagePullBackOff, message: Back-off}}")},
		{container("state: {terminated: {exitCode: 1, message: at noon}}"), container("state: {running: {}}, lastState: {terminated: {exitCode: 1, message: at one}}")},
		{fmt.Sprintf(scheduling, "0/3 nodes: 3 Insufficient cpu"), fmt.Sprintf(scheduling, "0/12 nodes: 12 Insufficient cpu")},
	} {
		if a, b := causeOf(t, same[0]), causeOf(t, same[1]); a.Key != b.Key || !a.Found() {
			t.Errorf("the keys are %q and %q", a.Key, b.Key)
		}
	}
}
