package handover

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

func setWith(spec string) app { return app{kind: statefulSet, labels: "app=web", spec: spec} }

func TestServiceNameReplacesPodsOneAtATime(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"OrderedReady", "Parallel"} {
		t.Run(policy, func(t *testing.T) {
			s := begin(t)
			common := "podManagementPolicy: " + policy
			s.carry(change{from: setWith(common + ", serviceName: old"), to: setWith(common + ", serviceName: new")}, replicas-1)
			for _, pod := range s.podsOf("web") {
				if pod.Spec.Subdomain != "new" {
					t.Errorf("pod %s has the subdomain %s", pod.Name, pod.Spec.Subdomain)
				}
			}
		})
	}
}

func TestPodManagementPolicyRestartsNoPod(t *testing.T) {
	s := begin(t)
	s.carry(change{from: setWith(""), to: setWith("podManagementPolicy: Parallel")}, replicas)
	if policy := harness.Get[appsv1.StatefulSet](s.Case, "web").Spec.PodManagementPolicy; policy != appsv1.ParallelPodManagement {
		t.Errorf("the policy is %s", policy)
	}
}

func TestNewClaimTemplateReachesEveryPod(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"OrderedReady", "Parallel"} {
		t.Run(policy, func(t *testing.T) {
			s := begin(t)
			common := "podManagementPolicy: " + policy + ", "
			from, to := setWith(common+claims("data 1Gi standard")), setWith(common+claims("data 1Gi standard", "logs 1Gi standard"))
			to.container = "volumeMounts: [{name: logs, mountPath: /logs}]"
			s.carry(change{from: from, to: to}, replicas-1)
			for _, pod := range s.podsOf("web") {
				s.Contains(asJSON(pod.Spec.Volumes), "data-"+pod.Name, "logs-"+pod.Name)
			}
		})
	}
}

func TestLargerClaimExpandsTheVolumes(t *testing.T) {
	s := begin(t)
	from, to := setWith(claims("data 1Gi standard")), setWith(claims("data 2Gi standard"))
	s.install(from.manifest())
	samePVCs := s.keeps("PersistentVolumeClaim")
	s.carry(change{from: from, to: to}, replicas)
	samePVCs()
	s.claimsAsk("2Gi")
}

func (s *scene) claimsAsk(size string) {
	s.T.Helper()
	var list corev1.PersistentVolumeClaimList
	s.List(&list)
	for _, claim := range list.Items {
		if asked := claim.Spec.Resources.Requests.Storage().String(); asked != size || claim.DeletionTimestamp != nil {
			s.T.Errorf("claim %s asks for %s, deleted at %v", claim.Name, asked, claim.DeletionTimestamp)
		}
	}
}

func TestPVCThatCannotFollowIsRejected(t *testing.T) {
	s := begin(t)
	s.install(setWith(claims("data 2Gi fixed")).manifest())
	samePVCs := s.keeps("PersistentVolumeClaim")
	for template, why := range map[string]string{
		"data 1Gi fixed":    "shrinks from 2Gi to 1Gi",
		"data 3Gi fixed":    "cannot grow from 2Gi to 3Gi",
		"storage 2Gi fixed": "empty volumes",
	} {
		s.rejects(specFor(setWith(claims(template)).manifest()), v1alpha1.ReasonConsentRequired, "StatefulSet", "spec.volumeClaimTemplates", why)
	}
	s.upgrade(setWith(claims("data 3Gi fixed")).manifest(), consent(statefulSet, "web"))
	samePVCs()
	s.claimsAsk("2Gi")
}

func TestClaimsSurviveARetentionPolicyOfDelete(t *testing.T) {
	s := begin(t)
	from := setWith("persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}, " + claims("data 1Gi standard"))
	s.install(from.manifest())
	samePVCs := s.keeps("PersistentVolumeClaim")
	s.carry(change{from: from, to: from.next("app=site")}, replicas-1)
	samePVCs()
	s.claimsAsk("1Gi")
}

func TestPartitionIsRespected(t *testing.T) {
	s := begin(t)
	from := setWith("serviceName: old")
	to := setWith("serviceName: new, updateStrategy: {rollingUpdate: {partition: 2}}").next("app=site")
	kept, before := s.serving(from.manifest(), replicas, replicas-1), s.Pods()
	s.upgrade(to.manifest())
	kept()
	if after := s.Pods(); after["web-0"] != before["web-0"] || after["web-1"] != before["web-1"] || after["web-2"] == before["web-2"] {
		t.Errorf("the pods were %v and are %v", before, after)
	}
}
