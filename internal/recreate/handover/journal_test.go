package handover

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/refit-operator/refit/internal/kube/object"
)

// journalV1 has every field of the released format. An operator upgrade may meet one in mid-handover.
const journalV1 = `{"salt":"s","moves":[{` +
	`"ref":{"apiVersion":"apps/v1","kind":"Deployment","namespace":"shop","name":"web"},` +
	`"changes":[{"field":"spec.selector","from":"a","to":"b"}],` +
	`"old":{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web","namespace":"shop","uid":"1"}},` +
	`"revisions":["2"],` +
	`"replicaSets":[{"uid":"3","annotations":{"k":"v"},"replicas":2,"minReadySeconds":5,"template":{"metadata":{"labels":{"app":"a"}},"spec":{"containers":null}}}],` +
	`"contested":true}]}`

func TestAReleasedJournalOpensWhole(t *testing.T) {
	var journal Journal
	if err := json.Unmarshal([]byte(journalV1), &journal); err != nil {
		t.Fatal(err)
	}
	if again, err := json.Marshal(journal); err != nil || !bytes.Equal(again, []byte(journalV1)) {
		t.Errorf("it has become %s (%v)", again, err)
	}
	if old := journal.Predecessor(object.NewRef(object.Deployment, "shop", "web").Key()); old == nil || old.GetUID() != "1" {
		t.Errorf("the old Deployment is %v", old)
	}
}
