package plan

import (
	"strings"
	"testing"

	"github.com/refit-operator/refit/internal/cli/console"
)

func TestAChangeOfTheLastLineEndShows(t *testing.T) {
	var out strings.Builder
	Field{Path: "data.conf", From: encode("a\nb\n"), To: encode("a\nb")}.Print(console.New(&out))
	if want := `"a\nb\n" -> "a\nb"`; !strings.Contains(out.String(), want) {
		t.Errorf("%s is missing from %q", want, out.String())
	}
}
