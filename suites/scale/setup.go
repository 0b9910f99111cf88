package scale

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

func (l *ladder) setUp(ctx context.Context) (err error) {
	if l.image, err = l.env.Cluster.Image(cluster.RoleShell); err != nil {
		return err
	}
	if l.namespace, err = l.env.Cluster.CreateNamespace(ctx, suiteName+"-"+l.backend.name); err != nil {
		return err
	}
	if err := l.makeVolumes(ctx); err != nil {
		return err
	}
	if err := l.measureRoom(ctx); err != nil {
		return err
	}
	if _, err = readMeter(ctx, l.env.Cluster, l.volume.Node, l.volume.Plugin); err == nil {
		l.metered = true
		return nil
	}
	why := err.Error()
	if apierrors.IsForbidden(err) {
		why = "the account may not get nodes/proxy"
	}
	l.say("timing walks by the pods' start instead of the kubelet's metric: " + why)
	plain, err := l.take(ctx, noFSGroup)
	l.plainStart = plain.start
	return err
}

func (l *ladder) makeVolumes(ctx context.Context) error {
	spec := l.backend.spec
	if l.onClass() {
		files := l.rungs[len(l.rungs)-1]
		spec.Class, spec.Bytes = l.options.Class, claimBytes(l.tree, files, l.options.FileBytes)
		if l.options.underTest && l.env.Storage.Subject().Bytes >= neededBytes(l.tree, files, l.options.FileBytes) {
			spec.Bytes = 0
		}
		if l.uses(replicas) {
			spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
		}
	}
	volume, err := l.env.Storage.Create(ctx, l.namespace, spec)
	if err != nil {
		return err
	}
	l.volume = volume
	if !l.uses(policyNone) {
		return nil
	}
	spec.Driver.Policy = storage.PolicyNone
	l.policyNoneVolume, err = l.env.Storage.CreateOver(ctx, l.volume, spec)
	return err
}

// neededBytes is a size on which ext4, which by default makes an inode for each 16 KiB, holds the tree.
func neededBytes(t tree, files int, fileBytes int64) int64 {
	const bytesPerInode, block = 16 << 10, 4 << 10
	return max(int64(t.entries(files))*bytesPerInode, t.bytes(files, fileBytes, block)) * 5 / 4
}

func claimBytes(t tree, files int, fileBytes int64) int64 {
	const gibibyte = 1 << 30
	return (neededBytes(t, files, fileBytes)/gibibyte + 1) * gibibyte
}

func (l *ladder) onClass() bool { return l.backend.name == backendClass }

const errNotWalked = cases.NotApplicableError("the kubelet applies no fsGroup to volumes of this class")

// checkWalked refuses a class that the rules say is not walked, and that a user could then not even seed.
// A class may have bound its claim only for the pod that is running now.
func (l *ladder) checkWalked(ctx context.Context) error {
	if err := l.env.Storage.Refresh(ctx, l.volume, nil); err != nil {
		return err
	}
	pv := &l.volume.PV.Spec
	if pv.HostPath != nil || pv.NFS != nil {
		return errNotWalked
	}
	if pv.CSI == nil {
		return nil
	}
	volume := ownership.Volume{Plugin: ownership.CSI, FSType: pv.CSI.FSType, AccessModes: pv.AccessModes}
	if driver := l.volume.CSIDriver; driver != nil {
		volume.Policy = ptr.Deref(driver.Spec.FSGroupPolicy, "")
	}
	if ownership.Decide(l.volume.Node.Kubelet, ownership.Pod{FSGroup: new(int64(firstGroup))}, volume).Action == ownership.None {
		return errNotWalked
	}
	return nil
}

// control walks the tree while it is still empty, unless a selected walk will come first anyway.
// A class always gets one, because only a walk shows whether the kubelet touches it at all.
func (l *ladder) control(ctx context.Context) error {
	if !l.onClass() && (len(l.climb) == 0 || l.climb[0].mode.walks) {
		return nil
	}
	s, err := l.take(ctx, always)
	switch {
	case err != nil || l.controlled || !l.onClass():
		return err
	case s.witness == foreignWitness:
		return errNotWalked
	default:
		return cases.NotApplicableError("the driver of this class applies the fsGroup itself, so the kubelet does not walk")
	}
}
