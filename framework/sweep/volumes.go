package sweep

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/component-helpers/storage/volume"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/timeouts"
)

// claimName is that of a run's claim. A provisioner copies no label to a PV, so its claim's name tells whose it is.
var claimName = regexp.MustCompile(`^podproof-([a-z0-9]+)-(v\d+|.+-volume-\d+)$`)

// runOf returns the run that the PV is bound for, or was, in the namespace or in any if that is empty.
func runOf(pv *corev1.PersistentVolume, namespace string) string {
	claim := pv.Spec.ClaimRef
	if claim == nil || namespace != "" && claim.Namespace != namespace {
		return ""
	}
	if match := claimName.FindStringSubmatch(claim.Name); match != nil {
		return match[1]
	}
	return ""
}

// provisioned reports whether the PV was made for its claim. A provisioner binds its PV itself, and the
// controller binds those that existed before, and those of the few provisioners that are built into it.
func provisioned(pv *corev1.PersistentVolume) bool {
	return pv.Spec.ClaimRef != nil && metav1.HasAnnotation(pv.ObjectMeta, volume.AnnDynamicallyProvisioned) &&
		(!metav1.HasAnnotation(pv.ObjectMeta, volume.AnnBoundByController) || pv.Name == "pvc-"+string(pv.Spec.ClaimRef.UID))
}

// Adopt labels a PV that was provisioned for a claim of the run, and has it deleted with that claim, storage and all.
// It refuses any other PV.
func (r Run) Adopt(ctx context.Context, pv *corev1.PersistentVolume) error {
	if runOf(pv, r.Namespace) != r.ID || !provisioned(pv) {
		return fmt.Errorf("claim %s/%s was bound to PV %s, which podproof did not make; both are left alone, since deleting the claim may delete its data",
			pv.Spec.ClaimRef.Namespace, pv.Spec.ClaimRef.Name, pv.Name)
	}
	deletes := pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	if deletes && pv.Labels[cluster.RunLabel] == r.ID {
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"labels":{%q:%q}},"spec":{"persistentVolumeReclaimPolicy":"Delete"}}`, pv.UID, cluster.RunLabel, r.ID)
	_, err := r.API.CoreV1().PersistentVolumes().Patch(ctx, pv.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	// The label alone is not worth the right to patch every PV.
	if err == nil || apierrors.IsNotFound(err) || deletes {
		return nil
	}
	return fmt.Errorf("have PV %s deleted with its claim: %w", pv.Name, err)
}

// RemoveVolumes deletes the run's claims and snapshots, and waits until their storage is gone too. No pod may still use one.
func (r Run) RemoveVolumes(ctx context.Context) error {
	// Some drivers keep a volume while it has snapshots, and others a snapshot while it has copies, so neither is awaited first.
	snapshots, err := r.deleteSnapshots(ctx)
	if err := errors.Join(err, r.removeClaims(ctx)); err != nil || len(snapshots) == 0 {
		return err
	}
	return r.awaitGone(ctx, r.Timeouts.VolumeDelete, "snapshots", func() ([]string, error) { return r.deleteSnapshots(ctx) })
}

func (r Run) removeClaims(ctx context.Context) error {
	claims := r.core("persistentvolumeclaims")
	claims.only = func(claim metav1.Object) bool { return r.removes(claim.GetName()) }
	provisioning := claims
	provisioning.only = func(claim metav1.Object) bool { return claims.only(claim) && beingProvisioned(claim) }
	// A claim that stays pending is deleted all the same, and any other error comes again below.
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, timeouts.PendingClaim, true, func(ctx context.Context) (bool, error) {
		pending, err := provisioning.list(ctx, r.selector())
		return len(pending) == 0, err
	})
	if _, err := r.adoptAll(ctx); err != nil {
		return err
	}
	if err := r.remove(ctx, r.Timeouts.VolumeDelete, claims); err != nil {
		return err
	}
	// A PV may have come meanwhile.
	left, err := r.adoptAll(ctx)
	if err != nil {
		return err
	}
	for _, pv := range left {
		if !provisioned(pv) {
			if err := r.persistentVolumes().delete(ctx, pv); err != nil {
				return err
			}
		}
	}
	names := lists.Map(left, (*corev1.PersistentVolume).GetName)
	return r.awaitGone(ctx, r.Timeouts.VolumeDelete, "persistentvolumes", func() ([]string, error) {
		for ; len(names) > 0; names = names[1:] {
			if _, err := r.API.CoreV1().PersistentVolumes().Get(ctx, names[0], metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				return names, err
			}
		}
		return nil, nil
	})
}

func (r Run) removes(claim string) bool {
	return !slices.Contains(r.Kept, claim) && (r.Only == nil || r.Only(claim))
}

func beingProvisioned(object metav1.Object) bool {
	claim, ok := object.(*corev1.PersistentVolumeClaim)
	return ok && claim.Spec.VolumeName == "" && claim.DeletionTimestamp == nil && volume.GetPersistentVolumeClaimClass(claim) != ""
}

// adoptAll returns the run's PVs, provisioned and hand-made.
func (r Run) adoptAll(ctx context.Context) (pvs []*corev1.PersistentVolume, _ error) {
	all, err := r.persistentVolumes().list(ctx, "")
	for _, object := range all {
		pv := object.(*corev1.PersistentVolume)
		// Another's PV that has been released is past protecting.
		if runOf(pv, r.Namespace) != r.ID || !r.removes(pv.Spec.ClaimRef.Name) || !madeByRun(pv) && pv.Status.Phase == corev1.VolumeReleased {
			continue
		}
		if handMade := madeByRun(pv) && !provisioned(pv); !handMade && pv.DeletionTimestamp == nil {
			if err := r.Adopt(ctx, pv); err != nil {
				return nil, err
			}
		}
		pvs = append(pvs, pv)
	}
	return pvs, err
}

// madeByRun is for a PV that runOf has given to a run.
func madeByRun(pv *corev1.PersistentVolume) bool {
	return provisioned(pv) || pv.Labels[cluster.RunLabel] == runOf(pv, "")
}
