package source

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
)

func dockerConfig(server string) string {
	return fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, server, base64.StdEncoding.EncodeToString([]byte("me:"+marker)))
}

func TestBadSecrets(t *testing.T) {
	for says, pairs := range map[string][]string{
		"none of the keys": {"token", marker},
		"set together":     {"password", marker},
		"no valid auths":   {".dockerconfigjson", `{"auths":{"a":{"auth":"` + marker + `"}}}`},
		"no PEM":           {"ca.crt", marker},
		"and its key":      {"tls.key", marker},
	} {
		_, err := CredentialsFromSecret(secretWith(pairs...))
		if text := fmt.Sprint(err); !strings.Contains(text, says) || !strings.Contains(text, "Secret login") || strings.Contains(text, marker) {
			t.Errorf("got %v; want %q", err, says)
		}
	}
}

func TestDockerConfigIsPerHost(t *testing.T) {
	for hosts, applies := range map[[2]string]bool{
		{"reg.example", "reg.example"}:                          true,
		{"https://Reg.example:443/v2/", "reg.example"}:          true,
		{"https://index.docker.io/v1/", "registry-1.docker.io"}: true,
		{"reg.example", "reg.example:5000"}:                     false,
		{"*.example", "reg.example/team/app"}:                   true,
		{"*.example", "sub.reg.example/app"}:                    false,
		{"*.example", "reg.example:5000/app"}:                   false,
		{"reg.example/team", "reg.example/team/app"}:            true,
		{"https://reg.example/v2/team", "reg.example/team/app"}: true,
		{"reg.example/team", "reg.example/other/app"}:           false,
		{"reg.example", "sub.reg.example"}:                      false,
	} {
		if login := credentialsWith(".dockerconfigjson", dockerConfig(hosts[0])).loginFor(hosts[1]); (login.Password == marker) != applies {
			t.Errorf("a login for %s applies to %s: want %v", hosts[0], hosts[1], applies)
		}
	}
}

func TestCredentialsDoNotPrint(t *testing.T) {
	holder := struct{ creds Credentials }{goodLogin}
	if text := fmt.Sprintf("%v %#v %+v %#v", goodLogin, goodLogin, holder, holder); strings.Contains(text, marker) {
		t.Error(text)
	}
}

func FuzzDockerConfig(f *testing.F) {
	f.Add(dockerConfig("https://reg.example/v1/"))
	f.Add(marker)
	f.Fuzz(func(t *testing.T, config string) {
		if _, err := CredentialsFromSecret(secretWith(".dockerconfigjson", config)); strings.Contains(fmt.Sprint(err), marker) {
			t.Error(err)
		}
	})
}

func TestTheMostSpecificLoginWins(t *testing.T) {
	logins := newKeyring(map[string]authn.AuthConfig{
		"*.example": {Username: "any"}, "reg.example": {Username: "host"}, "reg.example/a": {Username: "a"}, "reg.example/b": {Username: "b"},
	})
	for location, want := range map[string]string{"reg.example/a/app": "a", "reg.example/b/app": "b", "reg.example/c/app": "host", "other.example/a/app": "any"} {
		if got := logins.find(location).Username; got != want {
			t.Errorf("%s gets the login %q, not %q", location, got, want)
		}
	}
}
