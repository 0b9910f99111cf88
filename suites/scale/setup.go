package scale

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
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
	// A class may have bound its claim only for the pod that measured the room.
	if err := l.env.Storage.Refresh(ctx, l.volume, nil); err != nil {
		return err
	}
	if _, err = readMeter(ctx, l.env.Cluster, l.volume.Node, l.volume.Plugin); err == nil {
		l.metered = true
		return nil
	}
	l.say("timing walks by the pods' start instead of the kubelet's metric: " + err.Error())
	plain, err := l.take(ctx, noFSGroup)
	l.plainStart = plain.start
	return err
}

func (l *ladder) makeVolumes(ctx context.Context) error {
	spec := l.backend.spec
	if spec.Kind == storage.Class {
		spec.Class, spec.Bytes = l.options.Class, claimBytes(l.tree, l.rungs[len(l.rungs)-1], l.options.FileBytes)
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

// claimBytes is a size on which ext4, which by default makes an inode for each 16 KiB, holds the tree.
func claimBytes(t tree, files int, fileBytes int64) int64 {
	const gibibyte, bytesPerInode, block = 1 << 30, 16 << 10, 4 << 10
	need := max(int64(t.entries(files))*bytesPerInode, t.bytes(files, fileBytes, block)) * 5 / 4
	return (need/gibibyte + 1) * gibibyte
}

// control walks the tree while it is still empty, unless a selected walk will come first anyway.
// A class always gets one, because only a walk shows whether the kubelet touches it at all.
func (l *ladder) control(ctx context.Context) error {
	isClass := l.backend.name == backendClass
	if !isClass && (len(l.climb) == 0 || l.climb[0].mode.walks) {
		return nil
	}
	s, err := l.take(ctx, always)
	switch {
	case err != nil || l.controlled || !isClass:
		return err
	case s.witness == foreignWitness:
		return cases.NotApplicableError("the kubelet applies no fsGroup to volumes of class " + l.options.Class)
	default:
		return cases.NotApplicableError("the driver of class " + l.options.Class + " applies the fsGroup itself, so the kubelet does not walk")
	}
}
