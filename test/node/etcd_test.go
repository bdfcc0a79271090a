package node

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/load"
)

// store has the values of testdata/etcd.
type store struct {
	Image    string `json:"image"`
	Labels   labels `json:"labels"`
	LogLevel string `json:"logLevel"`
	// Name is the StatefulSet's, and store if it is empty.
	Name string `json:"name"`
}

// newStore puts etcd's image into the registry.
func newStore(c *harness.Case) store {
	c.T.Helper()
	binary, err := cluster.Tool(c.T.Context(), "etcd")
	c.Must(err)
	image, err := c.Node.Registry.PushBinary(c.T.Context(), binary)
	c.Must(err)
	return store{Image: image, Labels: changedValue.from, LogLevel: "warn"}
}

// entry is a key, a key with its value, or a range of keys, in etcd's JSON API.
type entry struct {
	Key      []byte `json:"key"`
	Value    []byte `json:"value,omitempty"`
	RangeEnd []byte `json:"range_end,omitempty"`
}

func entryOf(number int) entry {
	return entry{Key: fmt.Append(nil, "key-", number), Value: fmt.Append(nil, "value-", number)}
}

func post(url string, body func(number int) entry) load.Request {
	return func(number int) (*http.Request, error) {
		encoded, err := json.Marshal(body(number))
		if err != nil {
			return nil, err
		}
		return http.NewRequest(http.MethodPost, url, bytes.NewReader(encoded))
	}
}

func readAll(c *harness.Case, url string) map[string]string {
	c.T.Helper()
	everything := post(url+"/v3/kv/range", func(int) entry { return entry{Key: []byte{0}, RangeEnd: []byte{0}} })
	var found struct{ KVs []entry }
	c.Eventually("etcd's keys", func() error {
		answer, err := load.Send(c.NodeClient(), everything, 0)
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(answer), &found)
	})
	stored := map[string]string{}
	for _, kv := range found.KVs {
		stored[string(kv.Key)] = string(kv.Value)
	}
	return stored
}

// awaitWrites waits until etcd has acknowledged some more.
func awaitWrites(c *harness.Case, writes *load.Generator) {
	c.T.Helper()
	want := len(writes.Results().Answered()) + steadyAnswers
	c.Eventually("acknowledged writes", func() error {
		if results := writes.Results(); len(results.Answered()) < want {
			return fmt.Errorf("only %s", results)
		}
		return nil
	})
}

// etcd has one member, so writes fail while its pod is replaced. None that succeeded may be missing.
func TestAcknowledgedWritesSurviveAHandover(t *testing.T) {
	t.Parallel()
	c := begin(t)
	values := newStore(c)
	c.Deploy("store", specOf(c, "etcd", values))
	set, pvc, pods := harness.Get[appsv1.StatefulSet](c, "store"), harness.Get[corev1.PersistentVolumeClaim](c, "data-store-0"), c.Pods()
	url := serviceURL(c, "store")
	if stored := readAll(c, url); len(stored) > 0 {
		t.Fatalf("a new etcd has %v", stored)
	}
	writes := load.Start(t.Context(), c.NodeClient(), post(url+"/v3/kv/put", entryOf))
	awaitWrites(c, writes)

	values.Labels, values.LogLevel = changedValue.to, "error"
	c.Deploy("store", specOf(c, "etcd", values))
	awaitGone(c, pods)
	awaitWrites(c, writes)
	results, stored := writes.Stop(), readAll(c, url)

	var missing []int
	for _, result := range results.Answered() {
		if written := entryOf(result.Number); stored[string(written.Key)] != string(written.Value) {
			missing = append(missing, result.Number)
		}
	}
	t.Logf("%s; of %d acknowledged writes, %d are missing", results, len(results.Answered()), len(missing))
	if len(missing) > 0 {
		t.Errorf("these acknowledged writes are missing: %v", missing)
	}
	if harness.Get[appsv1.StatefulSet](c, "store").UID == set.UID {
		t.Error("the StatefulSet was not recreated, so this was no handover")
	}
	if now := harness.Get[corev1.PersistentVolumeClaim](c, pvc.Name); now.UID != pvc.UID || now.DeletionTimestamp != nil {
		t.Error("the PVC was deleted")
	}
}
