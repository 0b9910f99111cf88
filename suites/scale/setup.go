package scale

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

func (l *ladder) setUp(ctx context.Context) (err error) {
	if l.image, err = l.Cluster.Image(cluster.RoleShell); err != nil {
		return err
	}
	l.Cluster.Step("Create a namespace.")
	if l.namespace, err = l.Cluster.CreateNamespace(ctx, suiteName+"-"+l.backend.name); err != nil {
		return err
	}
	return l.makeVolumes(ctx)
}

// chooseClock times walks by the kubelet's metric, or where that cannot be read against the start of a plain pod.
func (l *ladder) chooseClock(ctx context.Context) error {
	l.metered = true
	_, err := l.readMetric(ctx, l.volume.Plugin, "")
	if l.metered = err == nil; l.metered {
		return nil
	}
	why := err.Error()
	if apierrors.IsForbidden(err) {
		why = "the account may not get nodes/proxy"
	}
	l.progress("timing walks by the pods' start instead of the kubelet's metric: " + why)
	plain, err := l.take(ctx, noFSGroup)
	l.plainStart = plain.start
	return err
}

func (l *ladder) makeVolumes(ctx context.Context) error {
	spec := l.backend.spec
	if l.onClass() {
		const gibibyte = 1 << 30
		needed := l.tree.claimBytes(l.topRung(), l.options.FileBytes)
		spec.Class, spec.Bytes = l.options.Class, (needed/gibibyte+1)*gibibyte
		if l.options.underTest && l.Storage.Subject().Bytes >= needed {
			spec.Bytes = 0
		}
		if l.uses(replicas) {
			spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
		}
	}
	volume, err := l.Storage.Create(ctx, l.namespace, spec)
	if err != nil {
		return err
	}
	l.volume = volume
	if l.uses(policyNone) {
		spec.Driver.Policy = storage.PolicyNone
		if l.policyNoneVolume, err = l.Storage.CreateOver(ctx, l.volume, spec); err != nil {
			return err
		}
	}
	l.step("Plant the witness, a file of another group that any walk changes, and read the free space.")
	return l.onDisk(ctx, func(disk storage.Disk) error { return l.measureRoom(ctx, disk) })
}

// measureRoom also plants the witness, and makes the root match the last walk's group if there was one.
func (l *ladder) measureRoom(ctx context.Context, disk storage.Disk) error {
	if l.onClass() && l.script == nil {
		// A class may have bound its claim only for the pod that is running now.
		if err := l.Storage.Refresh(ctx, l.volume, nil); err != nil {
			return err
		}
		// A user could not even seed a volume that gets no fsGroup.
		if l.decision().Action == ownership.None {
			return errNotWalked
		}
	}
	l.Cluster.Heading("block size, free blocks, inodes, free inodes")
	out, err := l.Cluster.Run(ctx, disk.Pod, cluster.Command{Args: fixtures.Script("ladder-room", disk.Path, strconv.FormatInt(l.rootGroup, 10))})
	if err != nil || l.script != nil {
		return err
	}
	r := &l.room
	if _, err := fmt.Sscan(out, &r.blockBytes, &r.freeBlocks, &r.inodes, &r.freeInodes); err != nil || r.blockBytes <= 0 {
		return fmt.Errorf("read the free space from %q", out)
	}
	return nil
}

func (l *ladder) onClass() bool { return l.backend.name == backendClass }

const errNotWalked = cases.NotApplicableError("the kubelet applies no fsGroup to volumes of this class")

func (l *ladder) asKubeletSees() ownership.Volume {
	return ownership.VolumeOf(nil, l.volume.PV, l.volume.CSIDriver)
}

// decision is what the rules say of the volume in a pod with an fsGroup.
func (l *ladder) decision() ownership.Decision {
	return ownership.Decide(l.volume.Node.Kubelet, ownership.Pod{FSGroup: new(int64(firstGroup))}, l.asKubeletSees())
}

// rule falls back on the walk's own where the rules do not know the plugin, or a script cannot.
func (l *ladder) rule(m mode) rules.Rule {
	return cmp.Or(m.rule, l.decision().Rule, ownership.WalkAddsBits)
}

// control walks the tree while it is still empty, unless a selected walk will come first anyway.
// A class always gets one, because only a walk shows whether the kubelet touches it at all.
func (l *ladder) control(ctx context.Context) error {
	if !l.onClass() && (len(l.cells) == 0 || l.cells[0].mode.walks) {
		return nil
	}
	s, err := l.take(ctx, always)
	switch {
	case err != nil || l.controlled || !l.onClass():
		return err
	case s.witness == untouchedWitness:
		return errNotWalked
	default:
		return cases.NotApplicableError("the driver of this class applies the fsGroup itself, so the kubelet does not walk")
	}
}
