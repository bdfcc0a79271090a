package helm

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/sigstore"
)

// publisher makes charts with the real helm, and serves them from a registry and from a directory.
type publisher struct {
	*harness.Case
	dir, host, url string
	helm           func(...string) string
}

func newPublisher(c *harness.Case, referrers bool) *publisher {
	p := &publisher{Case: c, dir: c.T.TempDir()}
	files := httptest.NewServer(http.FileServer(http.Dir(p.dir)))
	oci := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0)), registry.WithReferrersSupport(referrers)))
	c.T.Cleanup(files.Close)
	c.T.Cleanup(oci.Close)
	p.host, p.url, p.helm = oci.Listener.Addr().String(), files.URL, c.Tool("helm", p.dir)
	return p
}

// publish returns the digest of the chart's manifest.
func (p *publisher) publish(version, text string, packageFlags ...string) string {
	p.T.Helper()
	source := p.T.TempDir()
	p.Must(os.CopyFS(source, harness.Chart("app", version, configMap("{{ .Release.Name }} ", "text: "+text))))
	p.helm(append([]string{"package", filepath.Join(source, "app")}, packageFlags...)...)
	p.helm("repo", "index", ".")
	return regexp.MustCompile(`sha256:\w+`).FindString(p.helm("push", "--plain-http", "app-"+version+".tgz", "oci://"+p.host+"/team"))
}

func (p *publisher) image(digest string) string { return p.host + "/team/app@" + digest }

func (p *publisher) inRegistry(chartFields string) string {
	return fmt.Sprintf(`chart: {name: app, repository: "oci://%s/team", %s}`, p.host, chartFields)
}

func (p *publisher) inDirectory(chartFields string) string {
	return fmt.Sprintf(`chart: {name: app, repository: %q, %s}`, p.url, chartFields)
}

func (p *publisher) write(name string, content []byte) {
	p.Must(os.WriteFile(filepath.Join(p.dir, name), content, 0o600))
}

func (p *publisher) saveSecret(name, file string) {
	p.Kubectl("create", "secret", "generic", name, "--from-file", filepath.Join(p.dir, file))
}

var withoutLog = []string{"sign", "--yes", "--use-signing-config=false", "--tlog-upload=false"}

func TestCosignByKey(t *testing.T) {
	for name, variant := range map[string]struct {
		referrers bool
		flag      string
	}{
		"a bundle among referrers": {true, "--new-bundle-format=true"},
		"a bundle under a tag":     {false, "--new-bundle-format=true"},
		"simple signing":           {false, "--new-bundle-format=false"},
	} {
		t.Run(name, func(t *testing.T) {
			c := begin(t)
			p := newPublisher(c, variant.referrers)
			cosign := c.Tool("cosign", p.dir)
			for _, key := range []string{"vendor", "stranger"} {
				cosign("generate-key-pair", "--output-key-prefix", key)
				p.saveSecret(key, key+".pub")
			}
			sign := func(key, digest string) {
				cosign(append(slices.Clone(withoutLog), variant.flag, "--key", key+".key", p.image(digest))...)
			}
			sign("vendor", p.publish("1.0.0", "good"))
			c.Start(pollingEvery(200 * time.Millisecond))
			c.Deploy("app", p.inRegistry("verify: {secretRef: {name: vendor}}")+", management: Automatic")
			c.Release("other", p.inRegistry("verify: {secretRef: {name: stranger}}")) // The chart is cached by now.
			c.Stalled("other", v1alpha1.ReasonVerificationFailed, "no signature of sha256:")

			newer := p.publish("1.1.0", "newer")
			c.Condition("app", v1alpha1.ConditionUpToDate, v1alpha1.ReasonVerificationFailed, "has no cosign signature")
			sign("stranger", newer)
			annotate(c, v1alpha1.AnnotationRetry, "1")
			c.Stalled("app", v1alpha1.ReasonVerificationFailed)
			equal(c, "the text", data(c, "app")["text"], "good")
			sign("vendor", newer)
			awaitData(c, "app", "text", "newer")
		})
	}
}

func TestCosignByIdentity(t *testing.T) {
	c := begin(t)
	p := newPublisher(c, true)
	cosign, trusted, foreign := c.Tool("cosign", p.dir), sigstore.Start(t), sigstore.Start(t)
	p.write("trusted_root.json", trusted.Root(sigstore.Log))
	p.saveSecret("logged", "trusted_root.json")
	p.write("trusted_root.json", trusted.Root(sigstore.Timestamps))
	p.saveSecret("stamped", "trusted_root.json")
	sign := func(version string, flags ...string) {
		cosign(append([]string{"sign", "--yes", "--identity-token", sigstore.Token("release@vendor.test"), p.image(p.publish(version, "good"))}, flags...)...)
	}
	simply := func(by *sigstore.Instance, flags ...string) []string {
		return append(flags, "--new-bundle-format=false", "--use-signing-config=false", "--insecure-skip-verify", "--fulcio-url", by.URL, "--rekor-url", by.URL)
	}
	const service = ",api-version=1,start-time=2020-01-01T00:00:00Z,operator=test"
	cosign("signing-config", "create", "--fulcio=url="+trusted.URL+service, "--tsa=url="+trusted.URL+"/timestamp"+service, "--tsa-config=ANY", "--out=services.json")
	sign("1.0.0", simply(trusted)...)
	sign("2.0.0", simply(trusted, "--tlog-upload=false", "--timestamp-server-url", trusted.URL+"/timestamp")...)
	sign("3.0.0", simply(foreign)...)
	sign("4.0.0", "--signing-config=services.json", "--trusted-root=trusted_root.json")
	spec := func(version, root, subject string) string {
		return p.inRegistry(fmt.Sprintf(`verify: {trustedRootSecretRef: {name: %s}, matchOIDCIdentity: [{issuer: "^%s$", subject: %q}]}`, root, sigstore.Issuer, subject)) + ", version: " + version
	}
	c.Run()
	c.Deploy("logged", spec("1.0.0", "logged", "^release@vendor.test$"))
	c.Deploy("stamped", spec("2.0.0", "stamped", "@vendor.test$"))
	c.Deploy("bundled", spec("4.0.0", "stamped", "@vendor.test$"))
	for name, rejected := range map[string]string{
		"another-bundle":  spec("4.0.0", "stamped", "^intern@"),
		"another-subject": spec("1.0.0", "logged", "^intern@"), "not-logged": spec("2.0.0", "logged", ".*"), "another-authority": spec("3.0.0", "logged", ".*"),
	} {
		c.Release(name, rejected)
		c.Stalled(name, v1alpha1.ReasonVerificationFailed, "satisfies spec.chart.verify")
		c.Must(c.Absent(name, &corev1.ConfigMap{}))
	}
}

func TestHelmProvenance(t *testing.T) {
	c := begin(t)
	p := newPublisher(c, false)
	for _, name := range []string{"vendor", "stranger"} {
		key, err := openpgp.NewEntity(name, "", name+"@example.test", nil)
		c.Must(err)
		var private, public bytes.Buffer
		c.Must(errors.Join(key.SerializePrivate(&private, nil), key.Serialize(&public)))
		p.write(name+".private", private.Bytes())
		p.write(name+".gpg", public.Bytes())
		p.saveSecret(name, name+".gpg")
	}
	signed := []string{"--sign", "--key", "vendor", "--keyring", "vendor.private"}
	p.publish("1.0.0", "good", signed...)
	p.publish("2.0.0", "unsigned")
	p.publish("3.0.0", "good", signed...)
	p.publish("3.0.0", "swapped") // Its provenance file stays.

	before := c.Run()
	c.Deploy("unverified", p.inDirectory("")+", version: 2.0.0")
	before.Stop()
	c.Start(harness.Setup{Version: "0.2.0", Tune: func(options *operator.Options) { options.RequireVerification = true }})
	c.Condition("unverified", v1alpha1.ConditionUpToDate, v1alpha1.ReasonVerificationFailed, "--require-verification")
	c.Ready("unverified")

	for name, chart := range map[string]func(string) string{"http": p.inDirectory, "oci": p.inRegistry} {
		spec := func(keys, version string) string {
			return chart("verify: {provider: helm, secretRef: {name: "+keys+"}}") + ", version: " + version
		}
		c.Deploy(name, spec("vendor", "1.0.0"))
		for says, rejected := range map[string]string{"not signed by a key": spec("stranger", "1.0.0"), "no provenance file": spec("vendor", "2.0.0"), "another archive": spec("vendor", "3.0.0")} {
			c.Release(name, rejected)
			c.Stalled(name, v1alpha1.ReasonVerificationFailed, says)
			equal(c, "the text", data(c, name)["text"], "good")
		}
	}
}

func TestADigestPinsTheChart(t *testing.T) {
	c := begin(t)
	p := newPublisher(c, false)
	archiveDigest := func() string {
		archive, err := os.ReadFile(filepath.Join(p.dir, "app-1.0.0.tgz"))
		c.Must(err)
		return fmt.Sprintf("digest: 'sha256:%x'", sha256.Sum256(archive))
	}
	first, firstArchive := "digest: '"+p.publish("1.0.0", "first")+"'", archiveDigest()
	p.publish("1.0.0", "second")
	c.Run()
	for _, step := range [][2]string{
		{p.inRegistry(first), "first"},
		{p.inRegistry(archiveDigest()) + ", version: 1.0.0", "second"},
		{p.inRegistry(first) + ", version: 1.0.0", "first"},
		{p.inDirectory(archiveDigest()), "second"},
	} {
		c.Deploy("app", step[0])
		equal(c, step[0], data(c, "app")["text"], step[1])
	}
	for _, rejected := range []string{p.inDirectory(firstArchive) + ", version: 1.0.0", p.inRegistry(firstArchive), p.inRegistry(first) + ", version: 2.0.0"} {
		c.Release("app", rejected)
		c.Stalled("app", v1alpha1.ReasonVerificationFailed, "digest")
	}
}

func TestAChartInsideAnIndex(t *testing.T) {
	c := begin(t)
	p := newPublisher(c, false)
	inner, err := name.ParseReference(p.image(p.publish("1.0.0", "inside")))
	c.Must(err)
	chart, err := remote.Image(inner)
	c.Must(err)
	image := mutate.MediaType(empty.Image, types.OCIManifestSchema1)
	c.Must(remote.WriteIndex(inner.Context().Tag("1.0.0"), mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: image}, mutate.IndexAddendum{Add: chart})))
	c.Run()
	c.Deploy("app", p.inRegistry(""))
	equal(c, "the text", data(c, "app")["text"], "inside")
}
