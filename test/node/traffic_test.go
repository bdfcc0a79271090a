package node

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/load"
)

// steadyAnswers is how many equal answers in a row show that one version serves.
const steadyAnswers = 50

// traffic is a stream of requests through a Service.
type traffic struct {
	*load.Generator
	c       *harness.Case
	service string
}

// sendTraffic begins once the Service answers with text, and returns when that has held for a while.
func sendTraffic(c *harness.Case, service, text string) *traffic {
	c.T.Helper()
	request := load.Get(serviceURL(c, service))
	c.Eventually(service+" to answer", func() error {
		_, err := load.Send(c.NodeClient(), request, 0)
		return err
	})
	t := &traffic{load.Start(c.T.Context(), c.NodeClient(), request), c, service}
	t.awaitSteady(text)
	return t
}

func serviceURL(c *harness.Case, service string) string {
	c.T.Helper()
	url, err := c.ServiceURL(c.T.Context(), c.Namespace, service)
	c.Must(err)
	return url
}

func (t *traffic) awaitSteady(text string) {
	t.c.T.Helper()
	from := len(t.Results())
	t.c.Eventually(t.service+" to answer only "+text, func() error {
		results := t.Results()
		if len(results) < from+steadyAnswers {
			return fmt.Errorf("only %s", results)
		}
		for _, result := range results[len(results)-steadyAnswers:] {
			if result.Err != nil {
				return result.Err
			}
			if result.Answer != text {
				return fmt.Errorf("an answer is %q", result.Answer)
			}
		}
		return nil
	})
}

// finish ends the stream once text is the only answer.
func (t *traffic) finish(text string) load.Results {
	t.c.T.Helper()
	t.awaitSteady(text)
	results := t.Stop()
	t.c.T.Logf("%s: %s", t.service, results)
	return results
}

func (t *traffic) finishWithoutLoss(text string) {
	t.c.T.Helper()
	if lost := t.finish(text).Lost(); len(lost) > 0 {
		t.c.T.Errorf("%s lost requests, the first at %s: %v", t.service, lost[0].Sent.Format("15:04:05.000"), lost[0].Err)
	}
}

// awaitGone waits until the given pods no longer exist, which is after they have drained.
func awaitGone(c *harness.Case, old map[string]types.UID) {
	c.T.Helper()
	c.Eventually("the old pods to end", func() error {
		var pods corev1.PodList
		if err := c.Client.List(c.T.Context(), &pods, client.InNamespace(c.Namespace)); err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if old[pod.Name] == pod.UID {
				return fmt.Errorf("%s exists", pod.Name)
			}
		}
		return nil
	})
}
