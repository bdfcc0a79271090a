package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

const provisionerName = "test.refit.dev/simulated"

func (c *Cluster) startStorage(ctx context.Context) error {
	isDefault := map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
	for _, class := range []*storagev1.StorageClass{
		{ObjectMeta: metav1.ObjectMeta{Name: "standard", Annotations: isDefault}, AllowVolumeExpansion: new(true)},
		{ObjectMeta: metav1.ObjectMeta{Name: "fixed"}},
	} {
		class.Provisioner = provisionerName
		if _, err := c.client.StorageV1().StorageClasses().Create(ctx, class, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c.onStop(cancel)
	p := provisioner{c.client.CoreV1()}
	go follow(ctx, p.RESTClient(), "persistentvolumeclaims", &corev1.PersistentVolumeClaim{}, p.syncClaim)
	go follow(ctx, p.RESTClient(), "persistentvolumes", &corev1.PersistentVolume{}, p.syncVolume)
	return nil
}

// follow calls sync on each change of an object, and every few seconds, which
// is what retries a failure.
func follow[T runtime.Object](ctx context.Context, client cache.Getter, resource string, kind T, sync func(context.Context, T) error) {
	handle := func(obj any) {
		if typed, ok := obj.(T); ok {
			_ = sync(ctx, typed)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything()),
		ObjectType:    kind,
		ResyncPeriod:  2 * time.Second,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: handle, UpdateFunc: func(_, obj any) { handle(obj) }},
	})
	informer.RunWithContext(ctx)
}

// provisioner makes, grows and deletes volumes in the API. A real node gives each a directory, of any size.
type provisioner struct{ corev1client.CoreV1Interface }

func (p provisioner) syncClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	switch {
	case claim.DeletionTimestamp != nil:
		return nil
	case claim.Spec.VolumeName == "":
		_, err := p.PersistentVolumes().Create(ctx, volumeFor(claim), metav1.CreateOptions{})
		return err
	case claim.Annotations[BehaviourAnnotation] == Hold:
		return nil // Its resize stays pending.
	case claim.Status.Phase == corev1.ClaimBound && claim.Spec.Resources.Requests.Storage().Cmp(*claim.Status.Capacity.Storage()) > 0:
		return p.expand(ctx, claim.DeepCopy())
	}
	return nil
}

func (p provisioner) expand(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	volume, err := p.PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	volume.Spec.Capacity, claim.Status.Capacity = claim.Spec.Resources.Requests, claim.Spec.Resources.Requests
	if _, err := p.PersistentVolumes().Update(ctx, volume, metav1.UpdateOptions{}); err != nil {
		return err
	}
	_, err = p.PersistentVolumeClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}

func (p provisioner) syncVolume(ctx context.Context, volume *corev1.PersistentVolume) error {
	if volume.Status.Phase != corev1.VolumeReleased || volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return nil
	}
	return p.PersistentVolumes().Delete(ctx, volume.Name, metav1.DeleteOptions{})
}

// volumeFor reserves a volume for the PVC; the controller manager binds them.
func volumeFor(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	directory := &corev1.HostPathVolumeSource{Path: "/var/lib/volumes/" + name, Type: new(corev1.HostPathDirectoryOrCreate)}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": provisionerName}},
		Spec: corev1.PersistentVolumeSpec{
			ClaimRef:                      &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			Capacity:                      claim.Spec.Resources.Requests,
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              ptr.Deref(claim.Spec.StorageClassName, ""),
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{HostPath: directory},
		},
	}
}
