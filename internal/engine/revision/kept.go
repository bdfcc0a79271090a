package revision

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	// KeptSecretType names the format of Kept: gzipped JSON under the key content.
	KeptSecretType = "refit.dev/generated-values.v1"
	// maxKeptSecret leaves out what is too large for a password or a certificate, so that the rest fits into one Secret.
	maxKeptSecret = 64 << 10
)

// Kept is what an uninstall leaves beside a release's PVCs, so that a reinstall has the passwords of their data.
// It is stored as a Revision that has only the seed and the Secrets.
type Kept struct{ content Revision }

// Keep takes the Secrets from objects, each of which has its namespace.
func Keep(seed Seed, objects []manifest.Object) Kept {
	return Kept{Revision{Seed: seed, Objects: slices.DeleteFunc(slices.Clone(objects), func(obj manifest.Object) bool {
		return obj.Ref.GroupKind() != object.Secret || len(obj.Body) > maxKeptSecret
	})}}
}

// IsEmpty reports whether nothing is kept.
func (k Kept) IsEmpty() bool { return len(k.content.Seed.Generated)+len(k.content.Objects) == 0 }

// Seed returns that of the release's last revision.
func (k Kept) Seed() Seed { return k.content.Seed }

// Secret returns one of the release's Secrets, or nil.
func (k Kept) Secret(ref object.Ref) *unstructured.Unstructured {
	obj, found := k.content.Find(ref)
	if !found {
		return nil
	}
	secret, _ := obj.Decode() // What does not decode holds no password.
	return secret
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

// LoadKept returns an empty Kept if there is none, or if client may not read it.
func LoadKept(ctx context.Context, client kube.Client, ref object.Ref) (Kept, error) {
	live, err := client.Get(ctx, ref)
	if apierrors.IsForbidden(err) {
		return Kept{}, nil
	}
	if live == nil {
		return Kept{}, err
	}
	secret, err := object.As[corev1.Secret](live)
	if err != nil {
		return Kept{}, err
	}
	content, _ := decompress(secret.Data["content"]) // What does not unpack does not decode either.
	decoded := decodeUnvouched(content)
	if secret.Type != KeptSecretType || decoded == nil {
		return Kept{}, fault.Stalled(v1alpha1.ReasonRevisionLost,
			"%s should have the passwords of an earlier install, and cannot be read. Restore it, or set the passwords in the values and delete it", ref)
	}
	return Kept{*decoded}, nil
}
