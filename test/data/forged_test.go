package data

import (
	"cmp"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/test/internal/harness"
)

// forge stores an edited copy of a revision, as anybody can who may write Secrets.
func (s *scene) forge(entry v1alpha1.Revision, edit func(*revision.Revision)) revision.Location {
	s.T.Helper()
	admin, err := kube.NewCluster(s.T.Context(), env.Config, kube.Options{})
	s.Must(cmp.Or(err, admin.Discover(0)))
	owner := object.Owner{Group: v1alpha1.GroupVersion.Group, Kind: v1alpha1.ChartReleaseKind, Namespace: s.Namespace, Name: release}
	store := revision.Store{Client: admin.As(""), View: admin.As("").View(owner), Owner: owner, Cache: revision.NewCache()}
	forged, err := store.Load(s.T.Context(), revision.LocationOf(&entry))
	s.Must(err)
	edit(forged)
	location, err := store.Save(s.T.Context(), forged)
	s.Must(err)
	return location
}

func TestARestoreTakesNoPinFromItsSecrets(t *testing.T) {
	s := begin(t, versioned("1.0.0"))
	entry := s.Deploy(release, "chart: {name: app}").Status.History[0]
	s.offline(func() {
		s.forge(entry, func(forged *revision.Revision) {
			forged.Number, forged.Seed.Pins = 2, []revision.Pin{{
				Object: object.NewRef(object.ConfigMap, "", release).Key(), Field: fields.Pointer{"data", "runs"}, Rendered: object.Hash("1.0.0"), Value: "forged",
			}}
		})
		s.Restore(s.BackUp(everything))
	})
	s.equal("the revision", s.Ready(release).Status.History[0].Number, int32(2))
	s.staysOn("1.0.0")
}

// The forged revision cannot be rendered again, and neither can a new one. So there is only the former to repair from.
func TestARestoreTakesNoDigestFromItsSecrets(t *testing.T) {
	s := begin(t)
	entry := s.deploy(other).Status.History[0]
	s.offline(func() {
		planted := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "planted"}}}
		encoded, err := manifest.Encode("", planted)
		s.Must(err)
		location := s.forge(entry, func(forged *revision.Revision) {
			forged.Number, forged.ChartName, forged.Objects = 2, "unknown", []manifest.Object{encoded}
		})
		history := fmt.Sprintf(`{"history": [{"number": 2, "operation": "Upgrade", "phase": "Deployed", "chartName": "unknown", "digest": %q}]}`, location.Digest)
		s.Kubectl("annotate", "secret", location.Secret, object.AnnotationHistory+"="+history)
		s.Release(release, specOf(`{{ fail "broken" }}`))
		s.Restore(s.BackUp(everything))
	})
	s.equal("the digest", s.Stalled(release, v1alpha1.ReasonRenderFailed).Status.History[0].Digest, "")
	s.Must(s.Absent("planted", &corev1.ConfigMap{}))
}

func TestAForgedGeneratedValueAddsNoObject(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		number   int
		restores bool
	}{"an older revision": {1, false}, "a newer revision": {3, false}, "a backup": {3, true}} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			s.deploy(inConfigMap)
			history := s.deploy(inConfigMap, other).Status.History
			s.offline(func() {
				s.forge(history[1], func(forged *revision.Revision) {
					forged.Number = c.number
					for key := range forged.Seed.Generated {
						forged.Seed.Generated[key] = "x\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: planted}}"
					}
				})
				s.lose(1, 2)
				s.Delete("conf", &corev1.ConfigMap{})
				if c.restores {
					s.Restore(s.BackUp(everything))
				}
			})
			for _, child := range s.deploy(inConfigMap).Status.Inventory {
				s.equal("the child", child.Name, "conf")
			}
			s.Must(s.Absent("planted", &corev1.ConfigMap{}))
			s.equal("the length of the password", len(harness.Get[corev1.ConfigMap](s.Case, "conf").Data["password"]), 20)
		})
	}
}

func TestAForgedRevisionChangesNoRunningPassword(t *testing.T) {
	s := begin(t)
	entry := s.deploy(generated).Status.History[0]
	before := s.password("generated")
	s.offline(func() {
		s.forge(entry, func(forged *revision.Revision) {
			forged.Number = 2
			for key := range forged.Seed.Generated {
				forged.Seed.Generated[key] = "forged"
			}
		})
	})
	s.deploy(generated, other)
	s.equal("the password", s.password("generated"), before)
}

func TestAForgedRevisionSetsNoFieldOfARunningRelease(t *testing.T) {
	s := begin(t, harness.Chart("app", "1.0.0", join(inConfigMap, editable)))
	entry := s.Deploy(release, databaseSpec).Status.History[0]
	s.offline(func() {
		s.forge(entry, func(forged *revision.Revision) {
			conf := forged.Object(object.NewRef(object.ConfigMap, "", "conf"))
			fields.Pointer{"data", "password"}.Set(conf.Object, "any text at all")
			encoded, err := manifest.Encode("", conf)
			s.Must(err)
			forged.Objects = []manifest.Object{encoded}
		})
		s.lose(1)
		s.Delete("conf", &corev1.ConfigMap{})
	})
	s.Deploy(release, databaseSpec+", values: {edit: a}")
	s.equal("the length of the password", len(harness.Get[corev1.ConfigMap](s.Case, "conf").Data["password"]), 20)
}
