package storage

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

var resizeFailures = []corev1.PersistentVolumeClaimConditionType{corev1.PersistentVolumeClaimControllerResizeError, corev1.PersistentVolumeClaimNodeResizeError}

// ResizeState says why a bound PVC is smaller than it asks to be, or "" if it is not.
func ResizeState(pvc *corev1.PersistentVolumeClaim) string {
	capacity, request := pvc.Status.Capacity.Storage(), pvc.Spec.Resources.Requests.Storage()
	if pvc.Status.Phase != corev1.ClaimBound || capacity.IsZero() || capacity.Cmp(*request) >= 0 {
		return ""
	}
	resize, state := fmt.Sprintf("its resize from %s to %s", capacity, request), "is pending in the storage driver"
	for _, condition := range pvc.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case slices.Contains(resizeFailures, condition.Type):
			return fmt.Sprintf("%s has failed: %s", resize, condition.Message)
		case condition.Type == corev1.PersistentVolumeClaimFileSystemResizePending:
			state = "is pending until a pod mounts it: if one does and this stays, restart that pod"
		}
	}
	switch pvc.Status.AllocatedResourceStatuses[corev1.ResourceStorage] {
	case corev1.PersistentVolumeClaimControllerResizeInfeasible, corev1.PersistentVolumeClaimNodeResizeInfeasible:
		state = "has failed: see the PVC's events"
	}
	return resize + " " + state
}
