package storage

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/cluster"
)

// Expand asks for a larger volume of the Subject, and waits until its PV has grown. The node's part may take a mount:
// see AwaitExpanded. It returns the new size.
func (s *Storage) Expand(ctx context.Context, v *Volume) (*resource.Quantity, error) {
	was := v.spec.Bytes
	if v.PV != nil {
		// A driver may have rounded up, and has nothing to do for a size that the volume has already.
		was = max(was, v.PV.Spec.Capacity.Storage().Value())
	}
	size := resource.NewQuantity(s.options.Subject.capped(was+min(was, defaultBytes)), resource.BinarySI)
	if size.Value() <= was {
		return nil, NotOfferedError("the volume has the driver file's maxSize already")
	}
	err := s.cluster.Patch(ctx, v.Claim, fmt.Sprintf(`{"spec":{"resources":{"requests":{"storage":%q}}}}`, size))
	switch {
	case apierrors.IsForbidden(err):
		return nil, cluster.UnavailableError("refused by the cluster: " + s.cluster.Redact(err.Error()))
	case err != nil:
		return nil, err
	case !s.cluster.Live():
		name, _ := s.cluster.Read(ctx, "PV", v.Claim, "{.spec.volumeName}") // A script's actions succeed.
		return size, s.cluster.WaitFor(ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}, "{.spec.capacity.storage}", size.String(), s.cluster.Timeouts().Provision)
	}
	return size, s.awaitOperation(ctx, Expansion, v.Claim, func(ctx context.Context) (begun, done bool, _ error) {
		claim, err := s.claims.PersistentVolumeClaims(v.namespace).Get(v.name)
		if err != nil {
			return false, false, err
		}
		pv, err := s.cluster.API.CoreV1().PersistentVolumes().Get(ctx, v.PV.Name, metav1.GetOptions{})
		if err != nil {
			return false, false, err
		}
		if claim.Status.AllocatedResourceStatuses[corev1.ResourceStorage] == corev1.PersistentVolumeClaimControllerResizeInfeasible {
			return true, false, fmt.Errorf("the driver refuses the size %s", size)
		}
		// A resizer gives the claim the condition Resizing before it calls the driver.
		return len(claim.Status.Conditions) > 0, pv.Spec.Capacity.Storage().Cmp(*size) >= 0, nil
	})
}

// AwaitExpanded waits, while a pod mounts the volume, until its claim reports the size.
func (s *Storage) AwaitExpanded(ctx context.Context, v *Volume, size *resource.Quantity) error {
	if !s.cluster.Live() {
		return s.cluster.WaitFor(ctx, v.Claim, "{.status.capacity.storage}", size.String(), s.cluster.Timeouts().Provision)
	}
	return s.awaitOperation(ctx, Expansion, v.Claim, func(context.Context) (begun, done bool, _ error) {
		claim, err := s.claims.PersistentVolumeClaims(v.namespace).Get(v.name)
		return true, err == nil && claim.Status.Capacity.Storage().Cmp(*size) >= 0, err
	})
}
