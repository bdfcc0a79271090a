package helmstorage

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/kube/object"
)

const annotationEjected = "refit.dev/ejected-from"

// Deployment is what runs, for a record that tells Helm of it.
type Deployment struct {
	Name, Namespace, StorageNamespace string
	Revision                          int
	Chart                             *helmchart.Chart
	Values                            map[string]any
	Objects                           []manifest.Object
	Hooks                             []manifest.Hook
	Notes                             string
	// EjectedFrom is the UID of its ChartRelease.
	EjectedFrom types.UID
}

// Record returns the Secret of a deployed revision. It names no apply method, so Helm 4 goes on
// with client-side apply as Helm 3 does, which no other writer's fields can make a conflict for.
func (d Deployment) Record(now time.Time) (*unstructured.Unstructured, error) {
	release := &helmrelease.Release{
		Name: d.Name, Namespace: d.Namespace, Version: d.Revision, Chart: d.Chart, Config: d.Values,
		Info: &helmrelease.Info{FirstDeployed: now, LastDeployed: now, Status: common.StatusDeployed, Description: "Ejected from Refit", Notes: d.Notes},
	}
	var text strings.Builder
	for _, obj := range d.Objects {
		document, err := yaml.JSONToYAML(obj.Body)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&text, "---\n# Source: %s\n%s", strings.Join(strings.Fields(obj.Template), " "), document)
	}
	release.Manifest = text.String()
	for _, hook := range d.Hooks {
		recorded, err := recordHook(hook)
		if err != nil {
			return nil, err
		}
		release.Hooks = append(release.Hooks, recorded)
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(compressor).Encode(release), compressor.Close()); err != nil {
		return nil, err
	}
	return object.From(object.NewRef(object.Secret, d.StorageNamespace, fmt.Sprintf("sh.helm.release.v1.%s.v%d", d.Name, d.Revision)), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      map[string]string{"owner": "helm", "name": d.Name, "status": common.StatusDeployed.String(), "version": strconv.Itoa(d.Revision)},
			Annotations: map[string]string{annotationEjected: string(d.EjectedFrom)},
		},
		Type: secretType, Data: map[string][]byte{"release": base64.StdEncoding.AppendEncode(nil, packed.Bytes())},
	})
}

func recordHook(hook manifest.Hook) (*helmrelease.Hook, error) {
	content, err := hook.Decode()
	if err != nil {
		return nil, err
	}
	document, err := yaml.JSONToYAML(hook.Body)
	recorded := &helmrelease.Hook{Name: hook.Ref.Name, Kind: hook.Ref.Kind, Path: hook.Template, Manifest: string(document)}
	recorded.Weight, _ = strconv.Atoi(content.GetAnnotations()[helmrelease.HookWeightAnnotation]) // Helm, too, takes any other for 0.
	for _, event := range hook.Events {
		recorded.Events = append(recorded.Events, helmrelease.HookEvent(event))
	}
	for _, policy := range hook.DeletePolicies {
		recorded.DeletePolicies = append(recorded.DeletePolicies, helmrelease.HookDeletePolicy(policy))
	}
	return recorded, err
}
