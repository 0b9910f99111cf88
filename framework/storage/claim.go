package storage

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	informers "k8s.io/client-go/informers/core/v1"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/e2e-framework/klient/k8s"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/recipe"
	"github.com/podproof/podproof/framework/sweep"
)

const (
	// volumeLabel holds a volume's name on its claim and its hand-made PV.
	volumeLabel   = "podproof.dev/volume"
	gidAnnotation = "pv.beta.kubernetes.io/gid"
	defaultBytes  = 1 << 30
)

// declare creates the volume's objects, fills in its Source, and waits for a claim that can bind without a pod.
func (s *Storage) declare(ctx context.Context, v *Volume) error {
	if v.spec.is(Class) {
		return s.claimOnClass(ctx, v)
	}
	b := builders[v.spec.Kind]
	source := b.source(s, v)
	switch {
	case b.inline:
		v.Source = inlineSource(&source)
		return nil
	case !b.handMade:
		return s.claimOnOwnClass(ctx, v, source.CSI)
	}
	pv := &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: source, MountOptions: v.spec.mountOptions()}}
	if v.spec.GIDAnnotation != "" {
		pv.Annotations = map[string]string{gidAnnotation: v.spec.GIDAnnotation}
	}
	if source.Local != nil {
		onNode := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{v.Node.Name}}
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}},
		}}
	}
	return s.claimHandMade(ctx, v, pv)
}

func (s *Storage) claimOnClass(ctx context.Context, v *Volume) error {
	name, claim := v.spec.Class, s.newClaim(v, v.spec.Class)
	if !s.cluster.Live() {
		s.cluster.Note(fmt.Sprintf("It needs the storage class %s.", name))
		return v.claim(ctx, claim)
	}
	class, err := s.cluster.API.StorageV1().StorageClasses().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return cluster.UnavailableError(fmt.Sprintf("the cluster has no class %q; kubectl get storageclass lists those it has", name))
	case err != nil:
		return fmt.Errorf("read class %s: %w", name, err)
	case waitsForPod(class):
		return v.claim(ctx, claim)
	}
	return s.claimAndWait(ctx, v, claim)
}

func waitsForPod(class *storagev1.StorageClass) bool {
	return ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

func (s *Storage) claimOnOwnClass(ctx context.Context, v *Volume, csi *corev1.CSIPersistentVolumeSource) error {
	class := &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: v.name},
		Provisioner: csi.Driver, Parameters: csi.VolumeAttributes, MountOptions: v.spec.mountOptions(),
		// A driver would delete file by file over NFS. The data goes with the run's directory instead.
		ReclaimPolicy: new(corev1.PersistentVolumeReclaimRetain),
	}
	if csi.FSType != "" {
		class.Parameters["csi.storage.k8s.io/fstype"] = csi.FSType
	}
	if script := recipe.ScriptOf(s.cluster); script != nil {
		provisioned := script.Kubectl("", "get", "pv", "-o", fmt.Sprintf("jsonpath={.items[?(@.spec.storageClassName==%q)].metadata.name}", class.Name))
		script.Undo(fmt.Sprintf(`for pv in $(%s); do kubectl delete pv "$pv"; done`, provisioned))
	}
	if err := v.scope.volumes.create(ctx, class); err != nil {
		return err
	}
	claim := s.newClaim(v, class.Name)
	// The binder would add this itself, but a whole period later if it sees the claim before the class.
	claim.Annotations = map[string]string{volume.AnnStorageProvisioner: csi.Driver}
	return s.claimAndWait(ctx, v, claim)
}

// claimHandMade completes a PV that has its source, and binds a claim to it.
func (s *Storage) claimHandMade(ctx context.Context, v *Volume, pv *corev1.PersistentVolume) error {
	claim := s.newClaim(v, "")
	// Until its own PV exists, the claim must take nobody else's.
	claim.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{volumeLabel: v.name}}
	if len(v.spec.ClaimAccessModes) > 0 {
		claim.Spec.AccessModes = v.spec.ClaimAccessModes
	}
	if err := v.claim(ctx, claim); err != nil {
		return err
	}
	// The PV comes second, and names the claim by UID. The binder answers that at once, as it does for
	// a provisioner. In any other order it may see one half alone and wait for its next period.
	pv.Name, pv.Labels = v.name, map[string]string{volumeLabel: v.name}
	pv.Spec.AccessModes, pv.Spec.Capacity = v.spec.accessModes(), claim.Spec.Resources.Requests
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	if err := v.scope.volumes.create(ctx, pv); err != nil {
		return err
	}
	v.PV = pv
	return s.awaitPV(ctx, v, claim.Name)
}

func (s *Storage) newClaim(v *Volume, class string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: v.namespace, Name: v.name, Labels: map[string]string{volumeLabel: v.name, cluster.RunLabel: s.cluster.RunID()}},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class,
			DataSource:       v.dataSource,
			AccessModes:      v.spec.accessModes(),
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceStorage: *resource.NewQuantity(cmp.Or(v.spec.Bytes, defaultBytes), resource.BinarySI),
			}},
		},
	}
}

// claim makes the claim the volume's Source, and creates it. An ephemeral volume leaves that to its pod.
func (v *Volume) claim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if v.spec.Ephemeral {
		v.Source.Ephemeral = &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{
			ObjectMeta: metav1.ObjectMeta{Labels: claim.Labels, Annotations: claim.Annotations}, Spec: claim.Spec,
		}}
		return nil
	}
	v.Claim, v.Source.PersistentVolumeClaim = claim, &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
	return v.scope.claims.create(ctx, claim)
}

func (s *Storage) claimAndWait(ctx context.Context, v *Volume, claim *corev1.PersistentVolumeClaim) error {
	if err := v.claim(ctx, claim); err != nil || v.spec.Ephemeral {
		return err
	}
	return s.awaitPV(ctx, v, claim.Name)
}

// watchClaims mirrors the run's claims, so that hundreds of waits share one watch.
func (s *Storage) watchClaims(ctx context.Context) error {
	informer := informers.NewFilteredPersistentVolumeClaimInformer(s.cluster.API, s.cluster.Namespace(), 0, cache.Indexers{},
		func(options *metav1.ListOptions) { options.LabelSelector = volumeLabel })
	s.native.claims.working.Go(func() { informer.RunWithContext(ctx) })
	s.claims = listers.NewPersistentVolumeClaimLister(informer.GetIndexer())
	return nil
}

// awaitPV waits until the claim is bound, and reads its PV into the volume. A script leaves the waiting to the pod.
func (s *Storage) awaitPV(ctx context.Context, v *Volume, name string) error {
	if !s.cluster.Live() {
		return nil
	}
	if err := s.native.claims.once(ctx, "the watch of the claims", s.watchClaims); err != nil {
		return err
	}
	var claim *corev1.PersistentVolumeClaim
	timeout := v.Node.Timeout()
	if v.spec.is(UnderTest) {
		timeout = s.cluster.Timeouts().Provision
	}
	err := cluster.Poll(ctx, timeout, func(context.Context) (bool, error) {
		if seen, err := s.claims.PersistentVolumeClaims(v.namespace).Get(name); err == nil {
			claim = seen
		}
		return claim != nil && claim.Status.Phase == corev1.ClaimBound, nil
	})
	if err != nil {
		if claim != nil {
			err = fmt.Errorf("%w (%s)", err, strings.Join(s.cluster.EventLines(ctx, claim), "; "))
		}
		return fmt.Errorf("wait for claim %s to be bound: %w", name, err)
	}
	pv, err := s.cluster.API.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the PV of claim %s: %w", name, err)
	}
	// A PV that is not known yet was provisioned.
	if v.spec.is(UnderTest) && v.PV == nil {
		if err := sweep.Of(s.cluster).Adopt(ctx, pv); err != nil {
			return err
		}
	}
	v.PV = pv
	return nil
}

// findPVs lists the cluster's PVs that match.
func findPVs(ctx context.Context, c *cluster.Cluster, matches func(*corev1.PersistentVolume) bool) ([]k8s.Object, error) {
	list, err := c.API.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the PVs: %w", err)
	}
	var found []k8s.Object
	for i := range list.Items {
		if matches(&list.Items[i]) {
			found = append(found, &list.Items[i])
		}
	}
	return found, nil
}
