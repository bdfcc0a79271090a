package packaging

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/operator-framework/api/crds"
	operatorsv2 "github.com/operator-framework/api/pkg/operators/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

const (
	conditionName = "refit.v0.1.0"
	heldHandover  = "chart: {name: hello}, version: 1.0.1, values: {podAnnotations: {" + cluster.BehaviourAnnotation + ": " + cluster.NeverReady + "}}"
	heldHook      = `
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: pre-install}}
spec:
  template:
    metadata: {annotations: {` + cluster.BehaviourAnnotation + `: ` + cluster.Hold + `}}
    spec: {restartPolicy: Never, containers: [{name: migrate, image: migrate}]}
`
)

var installConditionCRD sync.Once

// beginUnderOLM makes the OperatorCondition as OLM would, with a condition that is not the operator's.
func beginUnderOLM(t *testing.T) *harness.Case {
	c := begin(t)
	installConditionCRD.Do(func() {
		c.Must(client.IgnoreAlreadyExists(c.Client.Create(t.Context(), crds.OperatorCondition().DeepCopy())))
	})
	c.Eventually("OperatorConditions to be served", func() error {
		return c.TryApply("olm", `
apiVersion: operators.coreos.com/v2
kind: OperatorCondition
metadata: {name: `+conditionName+`}
spec:
  deployments: [refit]
  conditions: [{type: Other, status: "True", reason: Kept, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]`)
	})
	return c
}

func underOLM(limit time.Duration) harness.Setup {
	return harness.Setup{Tune: func(o *operator.Options) { o.OperatorCondition, o.MaxUpgradeBlock = conditionName, limit }}
}

func upgradeable(c *harness.Case, status, message string) func() error {
	return func() error {
		conditions, err := conditionsOf(c)
		found := meta.FindStatusCondition(conditions, "Upgradeable")
		if err == nil && (found == nil || string(found.Status) != status || !strings.Contains(found.Message, message)) {
			err = fmt.Errorf("the conditions are %+v", conditions)
		}
		return err
	}
}

func conditionsOf(c *harness.Case) ([]metav1.Condition, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(operatorsv2.GroupVersion.WithKind("OperatorCondition"))
	if err := c.Read(conditionName, live); err != nil {
		return nil, err
	}
	typed, err := object.As[operatorsv2.OperatorCondition](live)
	if err != nil {
		return nil, err
	}
	return typed.Spec.Conditions, nil
}

// finishWork lets held pods go on, until the operator may be upgraded.
func finishWork(c *harness.Case) {
	c.Eventually("the work to end", func() error {
		_, err := c.Env.Kubectl(c.T.Context(), "", "-n", c.Namespace, "annotate", "pods", "--all", cluster.BehaviourAnnotation+"-")
		return errors.Join(err, upgradeable(c, "True", "No handover or hook")())
	})
}

func conditionRequests(c *harness.Case, since time.Time) error {
	return harness.None(slices.DeleteFunc(c.Requests(since), func(event cluster.AuditEvent) bool { return event.Resource != "operatorconditions" }))
}

func TestUpgradeableFollowsAHandover(t *testing.T) {
	c := beginUnderOLM(t)
	first := c.Start(underOLM(time.Hour))
	c.Eventually("True from the start", upgradeable(c, "True", ""))

	quiet := time.Now()
	c.Deploy("web", "chart: {name: hello}, version: 1.0.0")
	c.Deploy("web", "chart: {name: hello}, version: 1.0.0, values: {message: rolled}")
	c.Must(conditionRequests(c, quiet))

	c.Release("web", heldHandover)
	blocked := upgradeable(c, "False", c.Namespace+"/web")
	c.Eventually("a block", blocked)
	first.Stop()
	restarted := time.Now()
	c.Start(underOLM(time.Hour))
	c.Eventually("the successor to read the condition", func() error {
		if conditionRequests(c, restarted) == nil {
			return errors.New("it has not")
		}
		return nil
	})
	c.Throughout(time.Second, "the block outlasts a restart", blocked)

	finishWork(c)
	c.Ready("web")
	c.Contains(c.Kubectl("get", "operatorcondition", conditionName, "-o=jsonpath={.spec.deployments} {.spec.conditions[*].reason}"), "refit", "Kept")
}

func TestUpgradeableFollowsAHook(t *testing.T) {
	c := beginUnderOLM(t)
	setup := underOLM(time.Hour)
	setup.Charts = append(setup.Charts, harness.Chart("hooked", "1.0.0", heldHook))
	c.Start(setup)
	c.Release("db", "chart: {name: hooked}")
	c.Eventually("a block", upgradeable(c, "False", c.Namespace+"/db"))
	finishWork(c)
	c.Ready("db")
}

func TestStuckHandoverCannotBlockForLong(t *testing.T) {
	c := beginUnderOLM(t)
	first := c.Start(underOLM(time.Hour))
	c.Deploy("web", "chart: {name: hello}, version: 1.0.0")
	c.Release("web", heldHandover)
	c.Eventually("a block", upgradeable(c, "False", "web"))
	first.Stop()
	c.Start(underOLM(3 * time.Second))
	c.Eventually("the block to lapse", upgradeable(c, "True", "in flight for 3s or longer"))
}

func TestWithoutOLMTheConditionIsLeftAlone(t *testing.T) {
	c := beginUnderOLM(t)
	began := time.Now()
	c.Run()
	c.Deploy("web", "chart: {name: hello}, version: 1.0.0")
	c.Deploy("web", "chart: {name: hello}, version: 1.0.1")
	c.Must(conditionRequests(c, began))
}
