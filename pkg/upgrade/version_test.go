package upgrade

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
)

func TestChooseVersion(t *testing.T) {
	const usual = "0.1.0 0.1.1 0.2.0 1.0.0 1.0.1 v1.2.0 1.3.0-rc.1 2.0.0 3.0.0-beta.1 latest"
	for _, tt := range []struct {
		name        string
		choice      Choice
		known, want string
		err         error
	}{
		{"install takes the newest stable", Choice{}, usual, "2.0.0", nil},
		{"install with only prereleases", Choice{}, "1.0.0-a 1.0.0-b", "1.0.0-b", nil},
		{"install with nothing", Choice{}, "latest", "", ErrUnknownVersion},
		{"held", Choice{Installed: "1.0.0"}, usual, "1.0.0", nil},
		{"held though withdrawn", Choice{Installed: "0.0.9"}, usual, "0.0.9", nil},
		{"held in the known spelling", Choice{Installed: "1.2.0"}, usual, "v1.2.0", nil},
		{"pin adds v", Choice{Version: "1.2.0"}, usual, "v1.2.0", nil},
		{"pin drops v", Choice{Version: "v1.0.0"}, usual, "1.0.0", nil},
		{"pin moves down", Choice{Version: "1.0.0", Installed: "2.0.0"}, usual, "1.0.0", nil},
		{"pin a prerelease", Choice{Version: "3.0.0-beta.1"}, usual, "3.0.0-beta.1", nil},
		{"pin unknown", Choice{Version: "9.0.0"}, usual, "", ErrUnknownVersion},
		{"pin finds a build", Choice{Version: "1.0.0"}, "1.0.0+a 1.0.0+b", "1.0.0+b", nil},
		{"pin keeps its build", Choice{Version: "1.0.0", Installed: "1.0.0+a"}, "1.0.0+a 1.0.0+b", "1.0.0+a", nil},
		{"pin another build", Choice{Version: "1.0.0+c"}, "1.0.0+a", "", ErrUnknownVersion},
		{"automatic install", Choice{Automatic: true}, usual, "2.0.0", nil},
		{"caret", Choice{Automatic: true, Installed: "1.0.0"}, usual, "v1.2.0", nil},
		{"caret below 1", Choice{Automatic: true, Installed: "0.1.0"}, usual, "0.1.1", nil},
		{"caret below 0.1", Choice{Automatic: true, Installed: "0.0.1"}, "0.0.2", "0.0.1", nil},
		{"caret of a prerelease", Choice{Automatic: true, Installed: "1.0.0-a"}, "1.0.0-b 1.1.0-a", "1.0.0-b", nil},
		{"range", Choice{Automatic: true, Range: "~1.0", Installed: "1.0.0"}, usual, "1.0.1", nil},
		{"range across majors", Choice{Automatic: true, Range: "*", Installed: "1.0.0"}, usual, "2.0.0", nil},
		{"range names a prerelease", Choice{Automatic: true, Range: "^1.0.0-0"}, usual, "1.3.0-rc.1", nil},
		{"range with only prereleases", Choice{Automatic: true, Range: "^1"}, "1.1.0-a", "1.1.0-a", nil},
		{"range below installed", Choice{Automatic: true, Range: "~1.0", Installed: "2.0.0"}, usual, "2.0.0", nil},
		{"range matches nothing", Choice{Automatic: true, Range: "^7"}, usual, "", ErrUnknownVersion},
		{"range is a typo", Choice{Automatic: true, Range: "one", Installed: "1.0.0"}, usual, "", ErrInvalidRange},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got, err := ChooseVersion(tt.choice, strings.Fields(tt.known))
			if got != tt.want || !errors.Is(err, tt.err) {
				t.Errorf("got %q, %v; want %q, %v", got, err, tt.want, tt.err)
			}
		})
	}
}

func TestUnknownVersionListsTheNewest(t *testing.T) {
	var known []string
	for i := range 500 {
		known = append(known, fmt.Sprintf("1.%d.0", i))
	}
	_, err := ChooseVersion(Choice{Version: "2.0.0"}, known)
	if text := fmt.Sprint(err); !strings.Contains(text, "are 1.499.0, 1.498.0") || !strings.HasSuffix(text, "1.490.0 and 490 more") {
		t.Error(text)
	}
}

func TestAutomaticProperties(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[rng.IntN(len(from))] }
	version := func() string {
		return fmt.Sprintf("%s%d.%d.%d%s", pick("", "", "v"), rng.IntN(3), rng.IntN(3), rng.IntN(3), pick("", "", "-rc.1", "+b"))
	}
	for range 1000 {
		known := make([]string, rng.IntN(10))
		for i := range known {
			known[i] = version()
		}
		c := Choice{Automatic: true, Installed: version(), Range: pick("", "*", "~1.1", "<2", ">=0.0.0-0")}
		got, err := ChooseVersion(c, known)
		if err != nil || semver.MustParse(got).LessThan(semver.MustParse(c.Installed)) {
			t.Fatalf("%+v of %v moved down: %q, %v", c, known, got, err)
		}
		if got != c.Installed && !slices.Contains(known, got) {
			t.Fatalf("%+v of %v invented %q", c, known, got)
		}
		slices.Reverse(known)
		if again, _ := ChooseVersion(c, known); again != got {
			t.Fatalf("%+v of %v depends on order: %q, %q", c, known, got, again)
		}
		c.Installed = got
		if again, _ := ChooseVersion(c, known); again != got {
			t.Fatalf("%+v of %v does not settle: %q", c, known, again)
		}
	}
}

func TestSameVersion(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"v1.2.0", "1.2.0"}: true, {"dev", "dev"}: true,
		{"1.2.0+a", "1.2.0+b"}: false, {"1.2.0", "1.2.0-a"}: false, {"", "1.2.0"}: false,
	} {
		if got := SameVersion(pair[0], pair[1]); got != want {
			t.Errorf("SameVersion(%q) = %v", pair, got)
		}
	}
}

func TestNewer(t *testing.T) {
	known := []string{"1.0.0", "v2.0.0", "3.0.0-rc.1"}
	for installed, want := range map[string]string{"1.0.0": "v2.0.0", "2.0.0": "", "": ""} {
		if got := Newer(installed, known); got != want {
			t.Errorf("Newer(%q) = %q; want %q", installed, got, want)
		}
	}
}
