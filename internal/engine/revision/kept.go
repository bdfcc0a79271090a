package revision

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

const (
	// KeptSecretType names the format of Kept: gzipped JSON under the key content.
	KeptSecretType = "refit.dev/generated-values.v1"
	// maxKeptSecret leaves out what is too large for a password or a certificate. maxKept makes the rest fit into one Secret.
	maxKeptSecret = 64 << 10
	maxKept       = partSize
)

// Kept is what a release leaves beside its PVCs when it deletes Secrets, so that it later has the passwords of their data.
// It is stored as a Revision that has only generated values and Secrets. Whoever may write Secrets there may have changed it.
type Kept struct{ content Revision }

// With returns k with newer generated values and Secrets, each of which has its namespace. It drops what was kept before a renewal.
func (k Kept) With(seed Seed, secrets []manifest.Object) Kept {
	if !k.Serves(seed) {
		k = Kept{}
	}
	next, room := Revision{Seed: Seed{Renewal: cmp.Or(seed.Renewal, k.content.Seed.Renewal), Generated: render.Generated{}}}, maxKept
	byName := map[string]manifest.Object{}
	for _, secret := range slices.Concat(k.content.Objects, secrets) {
		byName[secret.Ref.Name] = secret
	}
	smallFirst := func(a, b manifest.Object) int {
		return cmp.Or(len(a.Body)-len(b.Body), strings.Compare(a.Ref.Name, b.Ref.Name))
	}
	for _, secret := range slices.SortedFunc(maps.Values(byName), smallFirst) {
		if size := len(secret.Body); size <= min(room, maxKeptSecret) {
			next.Objects, room = append(next.Objects, secret), room-size
		}
	}
	generated := k.Complete(seed.Generated)
	for _, key := range slices.Sorted(maps.Keys(generated)) {
		if size := len(key) + len(generated[key]); size <= room {
			next.Seed.Generated[key], room = generated[key], room-size
		}
	}
	return Kept{next}
}

// IsEmpty reports whether nothing is kept.
func (k Kept) IsEmpty() bool { return len(k.content.Seed.Generated)+len(k.content.Objects) == 0 }

// Serves is false if seed has been asked to renew its values since k was kept.
func (k Kept) Serves(seed Seed) bool { return !seed.Renews(k.content.Seed) }

// Complete returns generated with the kept values that it lacks. It leaves out any that could
// change the structure of a manifest. One that is in a Secret is found there by Inherit.
func (k Kept) Complete(generated render.Generated) render.Generated {
	return Seed{Generated: generated}.Completed(k.content.Seed.Generated.Plausible()).Generated
}

// Secret returns one of the release's Secrets, or nil.
func (k Kept) Secret(ref object.Ref) *unstructured.Unstructured {
	if ref.GroupKind() != object.Secret {
		return nil
	}
	return k.content.Object(ref)
}

// KeptRef names the Secret for the release of a chart.
func KeptRef(namespace, release, chart string) object.Ref {
	return object.NewRef(object.Secret, namespace, "refit."+release+".generated."+object.Hash(chart)[:6])
}

// Save makes the PVCs the Secret's owners, so that the garbage collector deletes it with the last of them.
func (k Kept) Save(ctx context.Context, client kube.Client, ref object.Ref, pvcs []*corev1.PersistentVolumeClaim) error {
	content, err := json.Marshal(k.content)
	if err != nil {
		return fmt.Errorf("encoding the generated values: %w", err)
	}
	secret := &corev1.Secret{Type: KeptSecretType, Data: map[string][]byte{"content": compress(content)}}
	for _, pvc := range pvcs {
		secret.OwnerReferences = append(secret.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: object.PVC.Kind, Name: pvc.Name, UID: pvc.UID})
	}
	intent, err := object.From(ref, secret)
	if err != nil {
		return err
	}
	live, err := client.Get(ctx, ref)
	if err != nil {
		return err
	}
	_, err = client.Apply(ctx, intent, live) // The server rejects it for a Secret of another type.
	return err
}

// LoadKept returns an empty Kept if there is none.
func LoadKept(ctx context.Context, client kube.Client, ref object.Ref) (Kept, error) {
	live, err := client.Get(ctx, ref)
	if live == nil {
		return Kept{}, err
	}
	secret, err := object.As[corev1.Secret](live)
	if err != nil {
		return Kept{}, err
	}
	content, _ := decompress(secret.Data["content"], "") // What does not unpack does not decode either.
	decoded := decodeUnvouched(content)
	if secret.Type != KeptSecretType || decoded == nil {
		return Kept{}, fault.Stalled(v1alpha1.ReasonRevisionLost,
			"%s should have the passwords of an earlier install, and cannot be read. Restore it, or set the passwords in the values and delete it", ref)
	}
	return Kept{*decoded}, nil
}
