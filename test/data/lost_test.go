package data

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/helmlib"
)

const (
	// inConfigMap has a password that is in no Secret.
	inConfigMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: conf}\ndata:\n  password: {{ randAlphaNum 20 }}"
	// withSymbols has one that cannot be read back from the field.
	withSymbols = "apiVersion: v1\nkind: Secret\nmetadata: {name: generated}\ndata:\n  password: {{ randAscii 200 | sha256sum | b64enc }}"
	// editable changes with the value edit.
	editable = `{apiVersion: v1, kind: ConfigMap, metadata: {name: editable}, data: {edit: "{{ .Values.edit }}."} }`
)

// lose deletes the Secrets of revisions.
func (s *scene) lose(numbers ...int32) {
	s.T.Helper()
	for _, entry := range harness.Get[v1alpha1.ChartRelease](s.Case, release).Status.History {
		if slices.Contains(numbers, entry.Number) {
			s.Delete(entry.Secret, &corev1.Secret{})
		}
	}
}

// annotate takes a key and the rest of an argument for kubectl.
func (s *scene) annotate(key, change string) {
	s.T.Helper()
	s.Kubectl("annotate", "--overwrite", "chartrelease", release, key+change)
}

// request annotates the release, and waits for the revision that this begins.
func (s *scene) request(key, value string) {
	s.T.Helper()
	next := s.Ready(release).Status.History[0].Number + 1
	s.annotate(key, "="+value)
	s.awaitField("chartreleases/"+release, "/status/history/0/number", fmt.Sprint(next))
	s.awaitField("chartreleases/"+release, "/status/history/0/phase", string(v1alpha1.PhaseDeployed))
}

func (s *scene) renew() { s.request(v1alpha1.AnnotationRenewGenerated, "now") }

// reinstallAfter deletes the release while no operator runs, and creates it again with the same spec and renewal.
func (s *scene) reinstallAfter(harm func()) {
	s.T.Helper()
	old := harness.Get[v1alpha1.ChartRelease](s.Case, release)
	s.offline(func() {
		harm()
		s.Delete(release, &v1alpha1.ChartRelease{})
	})
	s.Gone(release)
	again := &v1alpha1.ChartRelease{Spec: old.Spec}
	again.Namespace, again.Name = old.Namespace, old.Name
	again.Annotations = map[string]string{v1alpha1.AnnotationRenewGenerated: old.Annotations[v1alpha1.AnnotationRenewGenerated]}
	s.Must(s.Client.Create(s.T.Context(), again))
	s.Ready(release)
}

func (s *scene) repairAfter(harm func()) {
	s.T.Helper()
	s.offline(harm)
	s.Eventually("the Secret", func() error { return s.Read("generated", &corev1.Secret{}) })
}

// The Secret is deleted while the status leads to no revision that has its password.
func TestAPasswordIsFoundInAnotherRevision(t *testing.T) {
	t.Parallel()
	db := statefulSet("db", "1Gi")
	upgraded := func(secret string) func(*scene) {
		return func(s *scene) {
			s.deploy(secret, db)
			s.deploy(secret, db, other)
		}
	}
	renewalUndone := func(s *scene) {
		upgraded(generated)(s)
		s.renew()
		s.request(v1alpha1.AnnotationRollback, "2")
	}
	renewedOverKeptPassword := func(s *scene) {
		s.deploy(generated, db)
		s.Uninstall(release)
		s.deploy(generated, db)
		s.renew()
		s.annotate(v1alpha1.AnnotationRenewGenerated, "-")
		s.deploy(generated, db, other)
	}
	upgradeFailed := func(s *scene) {
		s.deploy(generated, db)
		s.Release(release, specOf(generated, db, hookJob("pre-upgrade", cluster.Fail)))
		s.Stalled(release, v1alpha1.ReasonHookFailed)
	}
	lose := func(number int32) func(*scene) { return func(s *scene) { s.lose(number) } }
	restore := func(s *scene) { s.Restore(s.BackUp(everything)) }
	reinstall, repair := (*scene).reinstallAfter, (*scene).repairAfter
	upgrade := func(s *scene, harm func()) {
		s.offline(harm)
		s.deploy(generated, db)
	}
	for name, c := range map[string]struct {
		past, harm func(*scene)
		goOn       func(*scene, func())
	}{
		"restored, and uninstalled at once":   {upgraded(generated), restore, reinstall},
		"symbols restored":                    {upgraded(withSymbols), restore, repair},
		"symbols restored, and uninstalled":   {upgraded(withSymbols), restore, reinstall},
		"the latest lost":                     {upgraded(generated), lose(2), repair},
		"the latest lost, and uninstalled":    {upgraded(generated), lose(2), reinstall},
		"a rollback lost":                     {renewalUndone, lose(2), upgrade},
		"a rollback restored":                 {renewalUndone, restore, upgrade},
		"a rollback restored and uninstalled": {renewalUndone, restore, reinstall},
		"the kept password is outdated":       {renewedOverKeptPassword, lose(3), repair},
		"only a failed upgrade is left":       {upgradeFailed, lose(1), reinstall},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			c.past(s)
			before := s.password("generated")
			c.goOn(s, func() {
				c.harm(s)
				s.Delete("generated", &corev1.Secret{})
			})
			s.equal("the password", s.password("generated"), before)
		})
	}
}

// Helm made the password, and only a field of the older revision has it: no generated value gives that text.
func TestAPasswordIsFoundInTheObjectsOfAnotherRevision(t *testing.T) {
	chart := harness.Chart("app", "1.0.0", join(strings.Replace(generated, "| quote", "| sha256sum | quote", 1), editable))
	s := begin(t, chart)
	helmlib.New(s.Case, s.Case, false).Install(chart, "")
	before := s.password("generated")
	s.Deploy(release, databaseSpec+", adopt: HelmRelease")
	latest := s.Deploy(release, databaseSpec+", adopt: HelmRelease, values: {edit: a}").Status.History[0]
	s.repairAfter(func() {
		s.lose(latest.Number)
		s.Delete("generated", &corev1.Secret{})
	})
	s.equal("the password", s.password("generated"), before)
}

// Revision 2 has made the running password, and is lost.
func TestAnOlderRevisionChangesNoRunningPassword(t *testing.T) {
	t.Parallel()
	db := statefulSet("db", "1Gi")
	pasts := map[string]func(*scene){
		"added": func(s *scene) {
			s.deploy(other)
			s.deploy(other, generated, db)
		},
		"of another chart": func(s *scene) {
			s.deploy(other)
			s.Deploy(release, databaseSpec)
		},
		"renewed": func(s *scene) {
			s.deploy(generated, db)
			s.renew()
		},
		"renewed by an annotation that is gone": func(s *scene) {
			s.deploy(generated, db)
			s.renew()
			s.annotate(v1alpha1.AnnotationRenewGenerated, "-")
		},
	}
	sequels := map[string]func(*scene){
		"upgraded": func(s *scene) {
			s.offline(func() { s.lose(2) })
			s.deploy(generated, db, editable)
		},
		"reinstalled": func(s *scene) { s.reinstallAfter(func() { s.lose(2) }) },
		"restored": func(s *scene) {
			s.offline(func() {
				s.lose(2)
				s.Restore(s.BackUp(everything))
			})
			s.Ready(release)
		},
	}
	for past, begun := range pasts {
		for sequel, goOn := range sequels {
			t.Run(past+", and "+sequel, func(t *testing.T) {
				s := begin(t, harness.Chart("app", "1.0.0", join(generated, db)))
				begun(s)
				before := s.password("generated")
				goOn(s)
				s.equal("the password", s.password("generated"), before)
			})
		}
	}
}

func TestARestoredValueSurvivesAnEditOfItsField(t *testing.T) {
	s := begin(t, harness.Chart("app", "1.0.0", strings.Replace(withSymbols, "| b64enc", "| cat .Values.edit | b64enc", 1)))
	s.Deploy(release, databaseSpec+", values: {edit: a}")
	before := s.password("generated")
	s.restore(everything)
	s.Ready(release)
	s.Deploy(release, databaseSpec+", values: {edit: b}")
	s.equal("the field", s.password("generated"), "b"+strings.TrimPrefix(before, "a"))
}

func TestARenewalThatWasRolledBackDoesNotComeBack(t *testing.T) {
	t.Parallel()
	const policy = ", onFailure: Rollback"
	for name, rollBackAgain := range map[string]func(*scene){
		"by hand": func(s *scene) { s.request(v1alpha1.AnnotationRollback, "1") },
		"by a failure": func(s *scene) {
			s.Release(release, specOf(generated, hookJob("post-upgrade", cluster.Fail))+policy)
			s.awaitRollback()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			s.Deploy(release, specOf(generated)+policy)
			s.Deploy(release, specOf(generated, other)+policy)
			before := s.password("generated")
			s.renew()
			s.request(v1alpha1.AnnotationRollback, "2")
			rollBackAgain(s)
			s.Deploy(release, specOf(generated, editable)+policy)
			s.equal("the password", s.password("generated"), before)
		})
	}
}

func TestWhatARolledBackRevisionGeneratedComesBack(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*scene){
		"uninstalled": func(s *scene) { s.Uninstall(release) },
		"restored": func(s *scene) {
			s.restore(everything)
			s.Eventually("the sweep", func() error {
				if secrets := s.secrets(); len(secrets) != 1 {
					return fmt.Errorf("there are %v", secrets)
				}
				return nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			s.deploy(other)
			s.deploy(other, inConfigMap, statefulSet("db", "1Gi"))
			before := harness.Get[corev1.ConfigMap](s.Case, "conf").Data
			s.request(v1alpha1.AnnotationRollback, "1")
			meanwhile(s)
			s.deploy(inConfigMap, statefulSet("db", "1Gi"))
			s.equal("the password", harness.Get[corev1.ConfigMap](s.Case, "conf").Data, before)
		})
	}
}

func TestAReleaseThatMayNotWriteSecretsKeepsThePasswordsOfAnOlderRevision(t *testing.T) {
	s := begin(t)
	s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: narrow}, rules: [
  {apiGroups: ['', apps], resources: [configmaps, statefulsets, pods, persistentvolumeclaims], verbs: ['*']}]}`)
	s.Kubectl("create", "rolebinding", "narrow", "--role=narrow", "--serviceaccount="+s.Namespace+":narrow")
	s.Deploy(release, specOf(inConfigMap, statefulSet("db", "1Gi"))+", serviceAccountName: narrow")
	s.Deploy(release, specOf(inConfigMap, statefulSet("db", "1Gi"), other)+", serviceAccountName: narrow")
	s.offline(func() {
		s.lose(2)
		s.Delete(release, &v1alpha1.ChartRelease{})
	})
	s.Gone(release)
	s.equal("the number of Secrets that stay", len(s.secrets()), 1)
}
