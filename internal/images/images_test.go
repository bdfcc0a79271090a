package images

import (
	"slices"
	"strings"
	"testing"
)

func TestRewrites(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	rewrites := Rewrites{
		Pins:    map[string]string{"docker.io/library/redis:7": "docker.io/library/redis:7" + digest},
		Mirrors: map[string]string{"docker.io": "mirror.test/hub", "quay.io/team": "mirror.test/team", "quay.io/team/one": "mirror.test/only", "reg.test": "mirror.test"},
	}
	for image, want := range map[string]string{
		"nginx":                  "mirror.test/hub/library/nginx:latest",
		"index.docker.io/a/b:1":  "mirror.test/hub/a/b:1",
		"redis:7":                "mirror.test/hub/library/redis:7" + digest,
		"nginx:1" + digest:       "mirror.test/hub/library/nginx" + digest,
		"quay.io/team/app:1":     "mirror.test/team/app:1",
		"quay.io/team/one:1":     "mirror.test/only:1",
		"quay.io/team-b/app":     "quay.io/team-b/app",
		"reg.test:5000/app:1":    "reg.test:5000/app:1",
		"reg.test.example/app:1": "reg.test.example/app:1",
		"not an image":           "not an image",
	} {
		pod := map[string]any{"spec": map[string]any{"image": image, "initContainers": []any{map[string]any{"image": image}}}}
		rewrites.Apply(pod)
		if got := Of(pod); !slices.Equal(got, []string{want, want}) {
			t.Errorf("%s became %q, want %s", image, got, want)
		}
	}
}

func TestCheckMirrors(t *testing.T) {
	for from, valid := range map[string]bool{"docker.io": true, "quay.io/team": true, "localhost:5000": true, "nginx": false, "https://quay.io": false, "quay.io/": false, "": false} {
		if err := CheckMirrors(map[string]string{from: "mirror.test/all"}); (err == nil) != valid {
			t.Errorf("%q: got %v", from, err)
		}
	}
}
