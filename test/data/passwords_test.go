package data

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/helmlib"
)

const generated = `apiVersion: v1
kind: Secret
metadata: {name: generated}
stringData:
  password: {{ randAlphaNum 20 | quote }}`

// reused returns a Secret whose password the chart generates only if lookup finds none.
func reused(name, annotations string) string {
	return fmt.Sprintf(`{{ $live := lookup "v1" "Secret" .Release.Namespace %q }}
apiVersion: v1
kind: Secret
metadata: {name: %[1]s, annotations: {%s} }
data:
  password: {{ if $live }}{{ $live.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}`, name, annotations)
}

// database has a password of each sort, and a StatefulSet unless the value off is set.
func database() fs.FS {
	return harness.ChartOf("app", "1.0.0", map[string]string{
		"templates/generated.yaml": generated,
		"templates/reused.yaml":    "{{ if not .Values.off }}\n" + reused("reused", "") + "\n{{ end }}",
		"templates/hooked.yaml":    reused("hooked", "helm.sh/hook: 'pre-install,pre-upgrade'"),
		"templates/db.yaml":        "{{ if not .Values.off }}\n" + statefulSet("db", "1Gi", deletesPVCs) + "\n{{ end }}",
		"templates/welcome.yaml":   hookMap("welcome", "pre-install"),
	})
}

const databaseSpec = "chart: {name: app}"

func (s *scene) passwords() []string {
	s.T.Helper()
	return []string{s.password("generated"), s.password("reused"), s.password("hooked")}
}

func (s *scene) secrets() map[string]types.UID {
	var secrets corev1.SecretList
	s.List(&secrets)
	uids := map[string]types.UID{}
	for _, secret := range secrets.Items {
		uids[secret.Name] = secret.UID
	}
	return uids
}

func TestAReinstallHasThePasswordsOfItsData(t *testing.T) {
	s := begin(t, database())
	s.Deploy(release, databaseSpec)
	s.Edit("admin", "hooked", &corev1.Secret{}, "stringData: {password: rotated by hand}")
	before := s.passwords()
	for _, names := range [][2]string{{release, "renamed"}, {"renamed", release}} {
		s.Uninstall(names[0])
		s.equal("the number of Secrets that stay", len(s.secrets()), 1)
		s.Deploy(names[1], databaseSpec+", releaseName: "+release)
		s.equal("the passwords", s.passwords(), before)
	}

	s.Uninstall(release)
	s.Delete("data-db-0", &corev1.PersistentVolumeClaim{})
	s.Eventually("the passwords to be deleted with the data", func() error { return noneOf(s.secrets()) })
	s.Deploy(release, databaseSpec)
	if s.password("generated") == before[0] {
		t.Error("a new database has the old password")
	}
}

func TestAReinstallHasThePasswordsOfDataThatWasSwitchedOff(t *testing.T) {
	s := begin(t, database())
	s.Deploy(release, databaseSpec)
	before := s.passwords()
	s.Deploy(release, databaseSpec+", values: {'off': true}")
	s.Uninstall(release)
	s.Deploy(release, databaseSpec)
	s.equal("the passwords", s.passwords(), before)
}

func TestThePasswordsThatHelmMadeAreKeptToo(t *testing.T) {
	s := begin(t, database())
	helmlib.New(s.Case, s.Case, false).Install(database(), "")
	before := s.passwords()
	s.Deploy(release, databaseSpec+", adopt: HelmRelease")
	s.Deploy(release, databaseSpec+", adopt: HelmRelease, values: {'off': true}")
	s.Deploy(release, databaseSpec)
	s.equal("the passwords after switching off and on", s.passwords(), before)
	s.Uninstall(release)
	s.Deploy(release, databaseSpec+", adopt: HelmRelease") // Helm has left the object of its install hook.
	s.equal("the passwords after a reinstall", s.passwords(), before)
}

func TestAReinstallCanAskForNewPasswords(t *testing.T) {
	s := begin(t, database())
	s.Deploy(release, databaseSpec)
	before := s.password("generated")
	s.Uninstall(release)
	s.Apply("{apiVersion: refit.dev/v1alpha1, kind: ChartRelease, metadata: {name: app, annotations: {refit.dev/renew-generated: now}}, spec: {" + databaseSpec + "}}")
	s.Ready(release)
	if s.password("generated") == before {
		t.Error("the password was kept")
	}
}

func TestAnUninstallWithoutDataKeepsNoPassword(t *testing.T) {
	s := begin(t, database())
	s.Deploy(release, databaseSpec+", values: {'off': true}")
	s.Uninstall(release)
	s.Must(noneOf(s.secrets()))
}

func TestPasswordsAreKeptWithoutTheRevisions(t *testing.T) {
	s := begin(t, database())
	s.Deploy(release, databaseSpec)
	before := s.passwords()
	s.offline(func() {
		s.Kubectl("delete", "secrets", "--field-selector=type="+revision.SecretType)
		s.Delete(release, &v1alpha1.ChartRelease{})
	})
	s.Gone(release)
	s.Deploy(release, databaseSpec)
	s.equal("the passwords", s.passwords(), before)
}

// The password was given once, and the chart has since found it by lookup. So no revision has generated it.
func TestAPasswordThatOnlyItsSecretHasIsKept(t *testing.T) {
	t.Parallel()
	given := strings.Replace(reused("given", ""), "{{ if $live }}", "{{ if .Values.password }}{{ .Values.password | b64enc }}{{ else if $live }}", 1)
	chart := harness.Chart("app", "1.0.0", other+"\n{{ if not .Values.off }}\n---\n"+join(given, statefulSet("db", "1Gi"))+"{{ end }}")
	const off = databaseSpec + ", values: {'off': true}"
	for name, lose := range map[string]func(*scene){
		"switched off": func(s *scene) { s.Deploy(release, off) },
		"reinstalled while switched off": func(s *scene) {
			s.Uninstall(release)
			s.Deploy(release, off)
		},
		"not restored": func(s *scene) {
			s.offline(func() {
				s.Delete("given", &corev1.Secret{})
				s.Restore(s.BackUp(everything))
			})
			s.Ready(release)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, chart)
			s.Deploy(release, databaseSpec+", values: {password: chosen}")
			s.Deploy(release, databaseSpec+", values: {password: ''}")
			lose(s)
			s.Deploy(release, databaseSpec+", values: {password: '', 'off': false}")
			s.equal("the password", s.password("given"), "chosen")
		})
	}
}

func TestPasswordsStayInTheirNamespace(t *testing.T) {
	t.Parallel()
	second := &scene{Case: env.Case(t)}
	s := start(env.Case(t), harness.Setup{Tune: func(o *operator.Options) { o.WatchNamespaces = append(o.WatchNamespaces, second.Namespace) }})
	s.deploy(generated, strings.Replace(pvc("cache", "1Gi"), "name: cache", "name: cache, namespace: "+second.Namespace, 1))
	s.Uninstall(release)
	s.Must(noneOf(second.secrets()))
}
