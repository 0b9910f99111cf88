package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
)

// Findings are what the cluster says of the Subject.
type Findings struct {
	Driver results.Driver
	// Nodes have the driver, take the pods, and lie where the class may provision.
	Nodes []cluster.Node
	// MaxVolumes and VolumesPerPod are the Subject's, lowered to fit the quotas and the driver's limit on a node.
	MaxVolumes, VolumesPerPod int
	// MaxKept of those volumes are set aside for failed cases.
	MaxKept int
	// Obstacles holds the reason for each Operation that cannot be tried.
	Obstacles     map[Operation]error
	SnapshotClass SnapshotClass
	// pods are the driver's own.
	pods []corev1.Pod

	// class is nil without one, and a NewClass does not exist yet.
	class *storagev1.StorageClass
	// zoned is true if a volume may be out of some node's reach.
	zoned bool
}

// Subject is nil unless a driver is under test.
func (s *Storage) Subject() *Subject { return s.options.Subject }

// Examine reads the Subject's class, CSIDriver and nodes, once. It changes nothing.
func (s *Storage) Examine(ctx context.Context) (*Findings, error) {
	if s.options.Subject == nil {
		return nil, errors.New("no driver is under test")
	}
	err := s.native.access.once(ctx, "the driver under test", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, s.cluster.Timeouts().Provision)
		defer cancel()
		s.findings = &Findings{Driver: results.Driver{Declared: s.options.Subject.declared()}}
		for _, read := range []func(context.Context, *Findings) error{s.readClass, s.readDriver, s.readNodes, s.readPods, s.fitQuota, s.readOperations, s.checkNoSpareVolume} {
			if err := read(ctx, s.findings); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.findings, nil
}

func (s *Storage) readClass(ctx context.Context, f *Findings) error {
	subject := s.options.Subject
	switch {
	case subject.Class != "":
		classes, err := s.cluster.API.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("list the storage classes: %w", err)
		}
		var names []string
		for i, class := range classes.Items {
			names = append(names, class.Name)
			if class.Name == subject.Class {
				f.class = &classes.Items[i]
			}
		}
		if f.class == nil {
			return cluster.BadInput("the cluster has no storage class %q; it has: %s", subject.Class, cmp.Or(strings.Join(names, ", "), "none"))
		}
	case subject.NewClass != nil:
		f.class = subject.NewClass.DeepCopy()
		f.class.ObjectMeta = metav1.ObjectMeta{Name: s.cluster.Name("class")}
	default:
		return nil
	}
	if f.class.Provisioner == volume.NotSupportedProvisioner {
		return cluster.BadInput("class %s provisions nothing, and podproof mounts no volume that exists already", f.class.Name)
	}
	s.cluster.Conceal(f.class.Parameters)
	s.cluster.ConcealOptions(f.class.MountOptions)
	f.Driver.Name, f.Driver.Class = f.class.Provisioner, subject.Class
	f.Driver.BindingMode = string(ptr.Deref(f.class.VolumeBindingMode, storagev1.VolumeBindingImmediate))
	f.Driver.ReclaimPolicy = string(ptr.Deref(f.class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete))
	return nil
}

func (s *Storage) readDriver(ctx context.Context, f *Findings) error {
	subject := s.options.Subject
	if subject.HandMade != nil {
		pv := subject.HandMade(s.cluster.Name("v0"))
		if pv == nil || pv.Spec.CSI == nil {
			return cluster.BadInput("a hand-made PV must be a CSI volume")
		}
		f.Driver.Name = cmp.Or(f.Driver.Name, pv.Spec.CSI.Driver)
		s.cluster.Conceal(pv.Spec.CSI.VolumeAttributes)
		s.cluster.ConcealOptions(pv.Spec.MountOptions)
	}
	for _, inline := range subject.Inline {
		f.Driver.Name = cmp.Or(f.Driver.Name, inline.Driver)
		s.cluster.Conceal(inline.VolumeAttributes)
	}
	if f.Driver.Name == "" {
		return cluster.BadInput("nothing says which driver to test: name a storage class")
	}
	// A provisioner's name may hold a slash, which a request for that one name cannot.
	drivers, err := s.cluster.API.StorageV1().CSIDrivers().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list the CSIDrivers: %w", err)
	}
	for _, driver := range drivers.Items {
		if driver.Name == f.Driver.Name {
			f.Driver.FSGroupPolicy = string(ptr.Deref(driver.Spec.FSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy))
		}
	}
	return nil
}

func (s *Storage) readNodes(ctx context.Context, f *Findings) (err error) {
	// A driver labels its nodes when it registers, which may have been after the connection was made.
	if f.Nodes, err = s.cluster.ReadNodes(ctx); err != nil {
		return err
	}
	list, err := s.cluster.API.StorageV1().CSINodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list the CSINodes: %w", err)
	}
	registered := map[string]storagev1.CSINodeDriver{}
	for i := range list.Items {
		for _, driver := range list.Items[i].Spec.Drivers {
			if driver.Name == f.Driver.Name {
				registered[list.Items[i].Name] = driver
			}
		}
	}
	isCSI := len(registered) > 0 || f.Driver.FSGroupPolicy != "" || f.class == nil
	f.Driver.NotCSI = !isCSI
	if subject := s.options.Subject; !isCSI && (subject.MountGroup || len(subject.Inline) > 0 && subject.Inline[0].Driver == "" && subject.HandMade == nil) {
		return cluster.BadInput("mountGroup and inline volumes are features of a CSI driver, and the class's provisioner %s is none: "+
			"it has no CSIDriver object, and no node has registered it", f.Driver.Name)
	}
	f.Nodes = slices.DeleteFunc(f.Nodes, func(node cluster.Node) bool {
		_, hasDriver := registered[node.Name]
		return isCSI && !hasDriver || f.class != nil && !withinTopology(f.class.AllowedTopologies, node.Object.Labels)
	})
	if len(f.Nodes) == 0 {
		return cluster.UnavailableError(fmt.Sprintf("no node that takes the pods has driver %s registered and lies in the class's allowedTopologies; "+
			"`kubectl describe csinodes` shows where it is, and --toleration admits a tainted node", f.Driver.Name))
	}
	f.MaxVolumes = cmp.Or(s.options.Subject.MaxVolumes, usualMaxVolumes)
	for _, node := range f.Nodes {
		driver := registered[node.Name]
		f.zoned = f.zoned || len(driver.TopologyKeys) > 0 && len(registered) > 1
		if driver.Allocatable != nil && ptr.Deref(driver.Allocatable.Count, 0) > 0 {
			f.MaxVolumes = min(f.MaxVolumes, int(*driver.Allocatable.Count))
		}
	}
	return nil
}

func withinTopology(allowed []corev1.TopologySelectorTerm, labels map[string]string) bool {
	return len(allowed) == 0 || slices.ContainsFunc(allowed, func(term corev1.TopologySelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchLabelExpressions, func(wanted corev1.TopologySelectorLabelRequirement) bool {
			return !slices.Contains(wanted.Values, labels[wanted.Key])
		})
	})
}

func (s *Storage) fitQuota(_ context.Context, f *Findings) error {
	subject := s.options.Subject
	ofClass := corev1.ResourceName(subject.Class + ".storageclass.storage.k8s.io/")
	for name, each := range map[corev1.ResourceName]int64{
		corev1.ResourcePersistentVolumeClaims: 1, "count/" + corev1.ResourcePersistentVolumeClaims: 1, ofClass + corev1.ResourcePersistentVolumeClaims: 1,
		corev1.ResourceRequestsStorage: subject.bytes(), ofClass + corev1.ResourceRequestsStorage: subject.bytes(),
	} {
		left, limited := s.cluster.Room(name)
		if limited && left < each {
			return cluster.UnavailableError(fmt.Sprintf("the quota on %s in namespace %s has no room for one claim", name, s.cluster.Namespace()))
		}
		if limited {
			f.MaxVolumes = int(min(int64(f.MaxVolumes), left/each))
		}
	}
	if subject.Scratch && !subject.HasClass() {
		f.MaxVolumes = 1
	}
	f.VolumesPerPod = min(cmp.Or(subject.VolumesPerPod, usualVolumesPerPod), f.MaxVolumes)
	if subject.KeepFailed {
		// A pod that is kept must hold no other case's volume.
		f.MaxKept, f.VolumesPerPod = f.MaxVolumes/2, 1
	}
	return nil
}

// checkNoSpareVolume refuses a class whose claims would be bound to a PV that exists. A claim of a
// WaitForFirstConsumer class never is, because it comes with its node chosen.
func (s *Storage) checkNoSpareVolume(ctx context.Context, f *Findings) error {
	if f.class == nil || waitsForPod(f.class) {
		return nil
	}
	spare, err := findPVs(ctx, s.cluster, func(pv *corev1.PersistentVolume) bool {
		return pv.Spec.ClaimRef == nil && pv.DeletionTimestamp == nil && volume.GetPersistentVolumeClass(pv) == f.class.Name
	})
	if len(spare) > 0 {
		return cluster.BadInput("a claim on class %s could be bound to PV %s, and podproof mounts no volume that exists already; "+
			"test a copy of the class under another name", f.class.Name, spare[0].GetName())
	}
	return err
}
