package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestFlagsFromTheEnvironment(t *testing.T) {
	t.Setenv("REFIT_TRUSTED_NAMESPACES", "a,b")
	t.Setenv("REFIT_GIVEN", "1")
	t.Setenv("REFIT_BAD", "many")
	set := pflag.NewFlagSet("run", pflag.ContinueOnError)
	trusted, given := set.StringSlice("trusted-namespaces", nil, ""), set.Int("given", 0, "")
	set.Int("bad", 0, "")
	if err := set.Parse([]string{"--given=2"}); err != nil {
		t.Fatal(err)
	}
	if err := setFromEnvironment(set); !strings.Contains(fmt.Sprint(err), "REFIT_BAD") {
		t.Errorf("got %v; want an error that names REFIT_BAD", err)
	}
	if !slices.Equal(*trusted, []string{"a", "b"}) || !set.Changed("trusted-namespaces") || *given != 2 {
		t.Errorf("got %v and %d; want [a b] and 2", *trusted, *given)
	}
}
