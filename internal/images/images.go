// Package images finds the images in Kubernetes objects, and rewrites them to a mirror or a digest.
package images

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// OfContainers returns the images of any pod template in an object, however deep.
func OfContainers(content map[string]any) (found []string) {
	eachContainer(content, func(container map[string]any) { found = append(found, imageOf(container)) })
	return found
}

// Of is OfContainers, and the spec.image that custom resources commonly have.
func Of(content map[string]any) []string {
	spec, _ := content["spec"].(map[string]any)
	return slices.DeleteFunc(append(OfContainers(content), imageOf(spec)), func(image string) bool { return image == "" })
}

func imageOf(holder map[string]any) string {
	image, _ := holder["image"].(string)
	return image
}

func eachContainer(node any, visit func(map[string]any)) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			eachContainer(item, visit)
		}
	case map[string]any:
		for key, child := range node {
			containers, isList := child.([]any)
			if !isList || key != "containers" && key != "initContainers" {
				eachContainer(child, visit)
				continue
			}
			for _, container := range containers {
				if container, isMap := container.(map[string]any); isMap {
					visit(container)
				}
			}
		}
	}
}

// Qualified spells out an image's registry and tag, as docker.io/library/nginx:latest. It is false for any other text.
func Qualified(image string) (string, bool) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return "", false
	}
	if _, pinned := ref.(name.Digest); pinned && ref.Context().RegistryStr() != name.DefaultRegistry {
		return image, true
	}
	return strings.Replace(ref.Name(), name.DefaultRegistry+"/", "docker.io/", 1), true
}

// Rewrites are the operator's changes to the images of a release.
type Rewrites struct {
	// Pins maps qualified images to the same with a digest.
	Pins map[string]string `json:"pins,omitempty"`
	// Mirrors maps a registry, or a path in one, to what replaces it. It is applied after Pins, and the longest match wins.
	Mirrors map[string]string `json:"mirrors,omitempty"`
}

// IsEmpty reports whether r changes nothing.
func (r Rewrites) IsEmpty() bool { return len(r.Pins)+len(r.Mirrors) == 0 }

// CheckMirrors rejects what could never match, or would give no image.
func CheckMirrors(mirrors map[string]string) error {
	for _, from := range slices.Sorted(maps.Keys(mirrors)) {
		for _, prefix := range []string{from, mirrors[from]} {
			example := prefix + "/team/app:1"
			if qualified, _ := Qualified(example); qualified != example || path.Clean(prefix) != prefix {
				return fmt.Errorf("%q is neither a registry nor a path in one: write one such as docker.io or mirror.example.com/docker", prefix)
			}
		}
	}
	return nil
}

// Apply rewrites the images that Of finds.
func (r Rewrites) Apply(content map[string]any) {
	if r.IsEmpty() {
		return
	}
	rewrite := func(holder map[string]any) {
		if image := imageOf(holder); image != "" {
			holder["image"] = r.rewrite(image)
		}
	}
	eachContainer(content, rewrite)
	spec, _ := content["spec"].(map[string]any)
	rewrite(spec)
}

// rewrite leaves an image that nothing matches as it is written, so that no pod restarts for its spelling.
func (r Rewrites) rewrite(image string) string {
	qualified, _ := Qualified(image)
	if pinned := r.Pins[qualified]; pinned != "" {
		image, qualified = pinned, pinned
	}
	longest := ""
	for from := range r.Mirrors {
		rest, found := strings.CutPrefix(qualified, from)
		isWhole := strings.HasPrefix(rest, "/") || !strings.Contains(rest, "/") && strings.IndexAny(rest, ":@") == 0
		if found && isWhole && len(from) > len(longest) {
			longest = from
		}
	}
	if longest == "" {
		return image
	}
	return r.Mirrors[longest] + qualified[len(longest):]
}
