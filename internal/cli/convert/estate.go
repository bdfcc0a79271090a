// Package convert turns Flux's HelmReleases into ChartReleases, and says what of their behaviour differs.
package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/internal/cli/releasefile"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	helmGroup   = "helm.toolkit.fluxcd.io"
	sourceGroup = "source.toolkit.fluxcd.io"

	kindHelmRelease    = "HelmRelease"
	kindHelmRepository = "HelmRepository"
	kindOCIRepository  = "OCIRepository"
	kindHelmChart      = "HelmChart"
)

// Estate is Flux's objects, from files or a cluster.
type Estate struct {
	releases, sources []found
	skipped, warnings []string
}

// found is an object, and the file that it is in, if any.
type found struct {
	*unstructured.Unstructured
	file string
}

// ReadFiles fails only for a path that was given and cannot be read. An object without a namespace gets the reader's, which may be empty.
func ReadFiles(reader releasefile.Reader, paths ...string) (*Estate, error) {
	estate := &Estate{}
	reader.Skipped = func(note string) { estate.skipped = append(estate.skipped, note) }
	for _, given := range paths {
		err := reader.Walk(given, func(file string, _ bool) error {
			data, err := releasefile.Bytes(file, reader.Stdin)
			if err != nil && file == given {
				return err
			}
			documents, invalid := releasefile.DecodeAsKustomize(data)
			if err != nil || invalid != nil {
				estate.skip("%s is skipped: %v", file, cmp.Or(err, invalid))
			}
			for _, document := range documents {
				estate.add(found{&unstructured.Unstructured{Object: document}, file}, reader.Namespace)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return estate, nil
}

// ReadCluster reads all namespaces, at whichever version of Flux's APIs is served.
func ReadCluster(ctx context.Context, cluster *kube.Cluster) (*Estate, error) {
	estate := &Estate{}
	for _, kind := range []schema.GroupKind{
		{Group: helmGroup, Kind: kindHelmRelease},
		{Group: sourceGroup, Kind: kindHelmRepository}, {Group: sourceGroup, Kind: kindOCIRepository}, {Group: sourceGroup, Kind: kindHelmChart},
	} {
		list, err := cluster.As("").List(ctx, cluster.APIs().Current(object.Ref{APIVersion: kind.Group + "/v1", Kind: kind.Kind}), labels.Everything())
		switch {
		case errors.Is(err, kube.ErrNotServed) && kind.Kind == kindHelmRelease:
			return nil, errors.New("the cluster does not serve Flux's HelmReleases: for plain Helm releases, use `refit adopt -A`")
		case errors.Is(err, kube.ErrNotServed):
			continue
		case err != nil:
			return nil, fmt.Errorf("listing %s: %w", kind, err)
		}
		for i := range list.Items {
			estate.add(found{Unstructured: &list.Items[i]}, "")
		}
	}
	estate.warn("the values are as the cluster has them, with what Flux decrypted or substituted: look for secrets before you commit them")
	return estate, nil
}

func (e *Estate) skip(format string, args ...any) {
	e.skipped = append(e.skipped, fmt.Sprintf(format, args...))
}

// warn says what the move must take care of, although the ChartReleases behave the same.
func (e *Estate) warn(format string, args ...any) {
	e.warnings = append(e.warnings, fmt.Sprintf(format, args...))
}

func (e *Estate) add(obj found, namespace string) {
	if obj.IsList() {
		_ = obj.EachListItem(func(item runtime.Object) error { // It fails only for an item that is no object.
			e.add(found{item.(*unstructured.Unstructured), obj.file}, namespace)
			return nil
		})
		return
	}
	if field := obj.refersToReleases(); field != "" {
		e.warn("%s: its %s names the kind HelmRelease: add the same for ChartRelease, or the converted releases go without it", obj.file, field)
	}
	const remedy = "to convert the patched release, give -f - the output of `kustomize build` or `flux build`, or use -A"
	switch kind := obj.GroupVersionKind(); {
	case kind.Kind == kindHelmRelease && kind.Group != helmGroup:
		e.skip("%s: %s is skipped, as its apiVersion is not of %s", obj.file, obj.describe(), helmGroup)
	case kind.Kind == kindHelmRelease && obj.text("/spec/chart/spec/sourceRef/name")+obj.text("/spec/chartRef/name") == "",
		kind.Group == sourceGroup && (kind.Kind == kindHelmRepository || kind.Kind == kindOCIRepository) && obj.text("/spec/url") == "":
		e.skip("%s: %s is skipped, as it is only a patch: %s", obj.file, obj.describe(), remedy)
	case kind.Kind == kindHelmRelease:
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), namespace))
		e.releases = append(e.releases, obj)
	case kind.Group == sourceGroup:
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), namespace))
		e.sources = append(e.sources, obj)
	case (kind.Kind == "Kustomization" || kind.Kind == "Component") && obj.patchesReleases():
		e.skip("%s: its patches of HelmReleases are not applied: %s", obj.file, remedy)
	}
}

func (f found) text(pointer string) string { return fields.ParsePointer(pointer).Text(f.Object) }

func (f found) value(pointer string) any {
	value, _ := fields.ParsePointer(pointer).Get(f.Object)
	return value
}

func (f found) describe() string { return object.RefOf(f.Unstructured).String() }

func (f found) mentionsReleases(pointer string) bool {
	return strings.Contains(fmt.Sprint(f.value(pointer)), kindHelmRelease)
}

func (f found) patchesReleases() bool {
	return slices.ContainsFunc([]string{"/patches", "/patchesJson6902", "/spec/patches"}, f.mentionsReleases)
}

// refersToReleases returns the field by which kustomize or a Kustomization acts on HelmReleases, or "".
// With nameReference, kustomize puts the names of generated ConfigMaps and Secrets into valuesFrom.
func (f found) refersToReleases() string {
	for _, pointer := range []string{"/nameReference", "/replacements", "/spec/healthChecks", "/spec/healthCheckExprs"} {
		if f.mentionsReleases(pointer) {
			return path.Base(pointer)
		}
	}
	return ""
}

// sourceOf finds what an object refers to. Files often leave the namespace to kustomize,
// and a repository may hold several clusters. So of those that fit, the nearest in the tree is meant.
func (e *Estate) sourceOf(from found, ref reference) (found, error) {
	namespace := cmp.Or(ref.Namespace, from.GetNamespace())
	var best []found
	bestRank := -1
	for _, source := range e.sources {
		fits := source.GetNamespace() == namespace || source.GetNamespace() == "" || namespace == ""
		if !fits || source.GetKind() != ref.Kind || source.GetName() != ref.Name {
			continue
		}
		switch rank := nearness(from, source, namespace); {
		case rank > bestRank:
			best, bestRank = []found{source}, rank
		case rank == bestRank:
			best = append(best, source)
		}
	}
	if len(best) == 0 {
		return found{}, fmt.Errorf("its %s %s was not found: include the file that has it", ref.Kind, strings.TrimPrefix(namespace+"/"+ref.Name, "/"))
	}
	for _, other := range best[1:] {
		if !reflect.DeepEqual(other.Object["spec"], best[0].Object["spec"]) {
			return found{}, fmt.Errorf("its %s %s may be that of %s or of %s: leave one of those out", ref.Kind, ref.Name, best[0].file, other.file)
		}
	}
	return best[0], nil
}

// nearness counts the parts that two files' paths share. Among equals, a source in the very namespace is nearer.
func nearness(from, source found, namespace string) (rank int) {
	a, b := strings.Split(filepath.ToSlash(from.file), "/"), strings.Split(filepath.ToSlash(source.file), "/")
	for i := 0; i < min(len(a), len(b)) && a[i] == b[i]; i++ {
		rank += 2
	}
	if source.GetNamespace() == namespace {
		rank++
	}
	return rank
}
