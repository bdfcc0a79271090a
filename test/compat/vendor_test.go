package compat

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
)

const vendorGroup = "example.com"

// vendorStatus is what a Shop's status has.
type vendorStatus struct {
	v1alpha1.ChartReleaseStatus
	DeployedRelease struct{ Name, Manifest string }
}

func blankShop() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": vendorGroup + "/v1", "kind": "Shop"}}
}

func vendorsKind(s *scene) {
	s.Apply("{apiVersion: example.com/v1, kind: Shop, metadata: {name: web}, spec: {replicas: 2}}")
	theirs := s.awaitShop("")
	keptEndpoints, before := s.KeepsEndpoints(web, 2, 2), s.snapshot(theirs.History)
	s.takeOver()
	ours := s.awaitShop(nextVersion)
	s.same("after the takeover", before, s.snapshot(ours.History))
	s.same("the writes", []string(nil), s.writes())
	s.same("deployedRelease", theirs.DeployedRelease, ours.DeployedRelease)
	for _, was := range theirs.Conditions {
		if is := meta.FindStatusCondition(ours.Conditions, was.Type); is == nil || is.Status != was.Status || is.Reason != was.Reason {
			s.T.Errorf("the condition %+v has become %+v", was, is)
		}
	}

	s.Edit("test", web, blankShop(), "spec: {component: primary}")
	s.historyIs(s.awaitShop(nextVersion).History, "Upgrade Deployed", "Install Superseded")
	s.same("the generated values", before.Secrets, s.generated(web))
	keptEndpoints()
	s.Delete(web, blankShop())
	s.Eventually("the Shop to be uninstalled", func() error { return s.Absent(web, blankShop()) })
	s.awaitEmpty()
}

// awaitShop waits until the Shop's generation is reconciled to its end, by an operator version or, for "", by any.
func (s *scene) awaitShop(operatorVersion string) vendorStatus {
	s.T.Helper()
	var shop struct{ Status vendorStatus }
	s.Eventually("the Shop to be reconciled", func() error {
		live := blankShop()
		if err := s.Read(web, live); err != nil {
			return err
		}
		encoded, err := live.MarshalJSON()
		if err != nil {
			return err
		}
		shop.Status = vendorStatus{}
		if err := json.Unmarshal(encoded, &shop); err != nil {
			return err
		}
		if !strings.HasSuffix(shop.Status.ReconciledVersion, fmt.Sprint(operatorVersion, "-", live.GetGeneration())) {
			return fmt.Errorf("it has %q and %+v", shop.Status.ReconciledVersion, shop.Status.Conditions)
		}
		return nil
	})
	return shop.Status
}
