package resolve

import (
	"strings"
	"testing"

	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/expansion"
)

func TestSetAt(t *testing.T) {
	for _, c := range []struct {
		path, text string
		typed      bool
		want       string
	}{
		{"auth.password", `a,b={c}\`, false, `{"auth":{"password":"a,b={c}\\","user":"me"}}`},
		{"auth", "007", false, `{"auth":"007"}`},
		{`auth.a\.b[1].c`, "x", false, `{"auth":{"a.b":[null,{"c":"x"}],"user":"me"}}`},
		{"auth", "3", true, `{"auth":3}`},
		{"auth", `"3"`, true, `{"auth":"3"}`},
		{"auth", "{a,true}", true, `{"auth":["a",true]}`},
		{"auth", `a\,b`, true, `{"auth":"a,b"}`},
		{"auth", "secret,other[60000]=1", true, "not one value"},
		{"auth", "{secret},other=1", true, "not one value"},
		{"auth[60000]", "secret", false, "not valid"},
		{"a=1,b", "secret", false, "not valid"},
		{"auth.user.name", "secret", false, "another type"},
	} {
		values := map[string]any{"auth": map[string]any{"user": "me"}}
		err := setAt(values, c.path, c.text, c.typed)
		got := encodeValues(values)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestEachFormOfATypedValueIsHidden(t *testing.T) {
	for _, text := range []string{`hunter2\,secret`, `'hunter2\,secret'`, `{first,hunter2\,secret}`} {
		var redactor revision.Redactor
		file := valuesFile{targetPath: "a", typed: true, secret: true, content: []byte(text)}
		if err := file.admit(expansion.NewBudget(), &redactor); err != nil || strings.Contains(redactor.Clean(`Invalid value: "hunter2,secret"`), "hunter2") {
			t.Errorf("%s is not hidden: %v", text, err)
		}
	}
}
