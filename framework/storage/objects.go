package storage

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/cluster"
)

const (
	// volumeLabel holds a volume's name on its claim and its hand-made PV.
	volumeLabel           = "podproof.dev/volume"
	gidAnnotation         = "pv.beta.kubernetes.io/gid"
	provisionerAnnotation = "volume.kubernetes.io/storage-provisioner"
	defaultBytes          = 1 << 30
)

// declare creates the volume's objects, fills in its Source, and waits for a claim that can bind without a pod.
func (s *Storage) declare(ctx context.Context, v *Volume) error {
	waitsForPod := false
	if v.spec.is(Class) {
		var err error
		if waitsForPod, err = s.waitsForPod(ctx, v.spec.Class); err != nil {
			return err
		}
	}
	class, claim := s.sketch(v)
	if class != nil {
		if err := v.scope.create(ctx, layerVolumes, class); err != nil {
			return err
		}
	}
	if claim == nil {
		return nil
	}
	if err := v.scope.create(ctx, layerClaims, claim); err != nil || waitsForPod {
		return err
	}
	// The PV comes second, and names the claim by UID. The binder answers that at once, as it does for
	// a provisioner. In any other order it may see one half alone and wait for its next period.
	if v.spec.isHandMadePV() {
		if err := v.scope.create(ctx, layerVolumes, s.handMadePV(v, claim)); err != nil {
			return err
		}
	}
	return s.awaitPV(ctx, v, claim.Name)
}

func (s *Storage) waitsForPod(ctx context.Context, name string) (bool, error) {
	class, err := s.cluster.API.StorageV1().StorageClasses().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, cluster.UnavailableError(fmt.Sprintf("the cluster has no class %q; kubectl get storageclass lists those it has", name))
	}
	if err != nil {
		return false, fmt.Errorf("read class %s: %w", name, err)
	}
	return class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer, nil
}

// sketch fills in the volume's Source, and returns the class and the claim to create, either of which may be nil.
// It asks nothing of the cluster.
func (s *Storage) sketch(v *Volume) (class *storagev1.StorageClass, claim *corev1.PersistentVolumeClaim) {
	switch {
	case v.spec.is(Class):
		claim = s.claim(v, v.spec.Class)
	case v.spec.is(CSIDynamic):
		class, claim = s.class(v), s.claim(v, v.name)
		// The binder would add this itself, but a whole period later if it sees the claim before the class.
		claim.Annotations = map[string]string{provisionerAnnotation: s.driverName(v.spec.Driver)}
	case v.spec.isHandMadePV():
		claim = s.claim(v, "")
		// Until its own PV exists, the claim must take nobody else's.
		claim.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{volumeLabel: v.name}}
		if len(v.spec.ClaimAccessModes) > 0 {
			claim.Spec.AccessModes = v.spec.ClaimAccessModes
		}
	default:
		v.Source = s.inlineSource(v)
		return nil, nil
	}
	if v.spec.Ephemeral {
		v.Source.Ephemeral = ephemeralSource(claim)
		return class, nil
	}
	v.Source.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
	return class, claim
}

func ephemeralSource(claim *corev1.PersistentVolumeClaim) *corev1.EphemeralVolumeSource {
	return &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{
		ObjectMeta: metav1.ObjectMeta{Labels: claim.Labels, Annotations: claim.Annotations}, Spec: claim.Spec,
	}}
}

func (s *Storage) inlineSource(v *Volume) corev1.VolumeSource {
	source := s.persistentSource(v)
	inline := corev1.VolumeSource{HostPath: source.HostPath, NFS: source.NFS}
	if csi := source.CSI; csi != nil {
		inline.CSI = &corev1.CSIVolumeSource{Driver: csi.Driver, ReadOnly: &csi.ReadOnly, VolumeAttributes: csi.VolumeAttributes}
		if csi.FSType != "" {
			inline.CSI.FSType = &csi.FSType
		}
	}
	return inline
}

func (s *Storage) claim(v *Volume, class string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: named(v.namespace, v.name),
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class,
			AccessModes:      v.spec.accessModes(),
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceStorage: *resource.NewQuantity(cmp.Or(v.spec.Bytes, defaultBytes), resource.BinarySI),
			}},
		},
	}
	claim.Labels = map[string]string{volumeLabel: v.name, cluster.RunLabel: s.cluster.RunID()}
	return claim
}

// barePV is a hand-made PV for the claim, without a source.
func barePV(v *Volume, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: v.name, Labels: map[string]string{volumeLabel: v.name}},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes:                   v.spec.accessModes(),
			Capacity:                      claim.Spec.Resources.Requests,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
			ClaimRef:                      &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		},
	}
}

func (s *Storage) handMadePV(v *Volume, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	pv := barePV(v, claim)
	pv.Spec.PersistentVolumeSource = s.persistentSource(v)
	if v.spec.GIDAnnotation != "" {
		pv.Annotations = map[string]string{gidAnnotation: v.spec.GIDAnnotation}
	}
	if v.spec.MountsNFS() {
		pv.Spec.MountOptions = nfsMountOptions(v.spec)
	}
	if v.spec.is(Local) {
		onNodes := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn}
		for _, node := range v.Nodes {
			onNodes.Values = append(onNodes.Values, node.Name)
		}
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNodes}}},
		}}
	}
	return pv
}

func (s *Storage) persistentSource(v *Volume) corev1.PersistentVolumeSource {
	switch {
	case v.spec.is(HostPath, HostPathPV):
		return corev1.PersistentVolumeSource{HostPath: hostDirectory(v.Disk.Path)}
	case v.spec.is(NFS, NFSPV):
		return corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: v.server, Path: s.remotePath(v), ReadOnly: v.spec.ReadOnly}}
	case v.spec.is(Local):
		return corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: v.Disk.Path}}
	}
	attributes := s.parameters(v)
	if v.spec.is(CSIInline) && v.spec.MountsNFS() {
		attributes["mountOptions"] = strings.Join(nfsMountOptions(v.spec), ",")
	}
	return corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{
		Driver: s.driverName(v.spec.Driver), VolumeHandle: v.name,
		FSType: v.spec.FSType, ReadOnly: v.spec.ReadOnly, VolumeAttributes: attributes,
	}}
}

// remotePath is the volume's directory as its plugin is told it.
func (s *Storage) remotePath(v *Volume) string {
	switch {
	case v.spec.RootSquash:
		return s.exported(squashedExport, v.Disk.Path)
	case v.spec.MountsNFS():
		return s.exported(plainExport, v.Disk.Path)
	}
	return v.Disk.Path
}

// parameters are those of csi-driver-nfs, which serve in a class and in a volume's attributes alike.
func (s *Storage) parameters(v *Volume) map[string]string {
	remote := s.remotePath(v)
	parameters := map[string]string{"server": cmp.Or(v.server, "localhost"), "share": path.Dir(remote), "subDir": path.Base(remote)}
	if v.spec.MountPermissions != "" {
		parameters["mountPermissions"] = v.spec.MountPermissions
	}
	return parameters
}

func (s *Storage) class(v *Volume) *storagev1.StorageClass {
	class := &storagev1.StorageClass{
		ObjectMeta:  named("", v.name),
		Provisioner: s.driverName(v.spec.Driver),
		Parameters:  s.parameters(v),
		// A driver would delete file by file over NFS. The data goes with the run's directory instead.
		ReclaimPolicy: new(corev1.PersistentVolumeReclaimRetain),
	}
	if v.spec.FSType != "" {
		class.Parameters["csi.storage.k8s.io/fstype"] = v.spec.FSType
	}
	if v.spec.MountsNFS() {
		class.MountOptions = nfsMountOptions(v.spec)
	}
	return class
}
