package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/recipe"
)

// Volume is ready to be mounted by pods of its namespace.
type Volume struct {
	// Source goes into a pod.
	Source corev1.VolumeSource
	// Node is where pods run. Nodes holds it first, and a second node if the spec is Shared.
	Node  cluster.Node
	Nodes []cluster.Node
	// PV is nil for an inline volume. For an ephemeral volume or a WaitForFirstConsumer class it is nil until Refresh.
	PV *corev1.PersistentVolume
	// Claim is the claim as it was created, and nil for a volume that comes with its pod.
	Claim *corev1.PersistentVolumeClaim
	// CSIDriver is nil if there is no such object.
	CSIDriver *storagev1.CSIDriver
	// Plugin is the kubelet's name for the volume's plugin, as in its metrics. It is empty while a class's PV is unknown.
	Plugin string
	// Driver says in words which CSI driver serves the volume. It is empty if none does.
	Driver string
	// Direct mounts the same data on Node by a plugin that ignores fsGroup, writable and never squashed.
	// It and Disk are nil for a Class or UnderTest volume.
	Direct *corev1.VolumeSource
	Disk   *Disk

	spec            Spec
	scope           *scope
	namespace, name string
	number          int64
	// dataSource is set for a copy.
	dataSource *corev1.TypedLocalObjectReference
	// server is the NFS server's address, if the volume mounts it.
	server string
}

// Create makes a volume, and installs what it needs. Call it for many volumes at once: most of its time is waiting.
// It returns a cluster.UnavailableError if the cluster cannot have such a volume.
func (s *Storage) Create(ctx context.Context, namespace string, spec Spec) (*Volume, error) {
	return s.create(ctx, &Volume{namespace: namespace, spec: spec})
}

// CreateOver makes a second volume over the data of the first, such as a PV of another driver.
func (s *Storage) CreateOver(ctx context.Context, first *Volume, spec Spec) (*Volume, error) {
	if first.Disk == nil || spec.is(Class, CSIDynamic, UnderTest) || spec.KubeletCreates ||
		spec.MountsNFS() != first.spec.MountsNFS() || spec.Shared != first.spec.Shared {
		return nil, fmt.Errorf("this %s volume cannot show the data of that %s volume", spec.Kind, first.spec.Kind)
	}
	return s.create(ctx, &Volume{namespace: first.namespace, spec: spec, Disk: first.Disk})
}

// CreateBeside makes a hostPath volume on the node whose pods mount the other.
func (s *Storage) CreateBeside(ctx context.Context, other *Volume) (*Volume, error) {
	return s.create(ctx, &Volume{namespace: other.namespace, spec: Spec{Kind: HostPath}, Nodes: other.Nodes})
}

// create completes a volume that has its namespace and spec, and perhaps its Disk or the Nodes to choose from.
func (s *Storage) create(ctx context.Context, v *Volume) (*Volume, error) {
	if err := v.spec.Validate(); err != nil {
		return nil, err
	}
	v.spec.Driver, v.number = s.Settle(v.spec.Driver), s.volumes.Add(1)
	v.name = cmp.Or(v.spec.Name, s.cluster.Name(directoryName(v.number)))
	create := s.createOwn
	if v.spec.is(UnderTest) {
		create = s.createUnderTest
	}
	if err := create(ctx, v); err != nil {
		return nil, err
	}
	if err := s.describe(ctx, v); err != nil {
		return nil, err
	}
	return v, nil
}

// createOwn makes a volume of any kind but UnderTest.
func (s *Storage) createOwn(ctx context.Context, v *Volume) error {
	switch {
	case v.spec.is(Class) && !s.cluster.Owned():
		return cluster.UnavailableError("on a cluster that podproof did not create, it uses only the class that --storage-class names")
	case !s.cluster.Privileged():
		return cluster.ErrNotPrivileged
	}
	diskNode, err := s.place(ctx, v)
	if err != nil {
		return err
	}
	if script := recipe.ScriptOf(s.cluster); script != nil {
		for _, node := range v.Nodes {
			script.Node(node)
		}
		// Pods and claims must go before whatever serves them.
		defer script.Undo(script.Kubectl(v.namespace, "delete", "pods,persistentvolumeclaims", "--all"))
	}
	if !v.spec.is(Class) {
		if err := s.install(ctx, v, diskNode); err != nil {
			return err
		}
	}
	v.scope.add(v)
	s.cluster.Step("Create the volume.")
	return s.declare(ctx, v)
}

// place chooses the volume's scope and nodes, and returns the node for its directory.
func (s *Storage) place(ctx context.Context, v *Volume) (cluster.Node, error) {
	if !v.spec.MountsNFS() {
		v.scope = s.native
		if v.Nodes == nil {
			v.Nodes = s.cluster.Nodes()
		}
		return v.Nodes[0], v.placeOn(v.Nodes)
	}
	nfs, err := s.cluster.NFSNodes(ctx, v.spec.nodes())
	if err != nil {
		return cluster.Node{}, err
	}
	v.scope = s.nfs
	return nfs.Server, v.placeOn(nfs.Clients)
}

// placeOn takes the volume's nodes from those that can mount it.
func (v *Volume) placeOn(nodes []cluster.Node) error {
	switch {
	case len(nodes) == 0:
		return cluster.UnavailableError("the volume was made where no node that takes the pods can reach it")
	case len(nodes) < v.spec.nodes():
		return cluster.UnavailableError("only one node can mount this volume, and two are needed")
	}
	v.Node, v.Nodes = nodes[0], slices.Clip(nodes[:v.spec.nodes()])
	return nil
}

// install waits for the volume's directory, server and driver, which all start at once.
func (s *Storage) install(ctx context.Context, v *Volume, diskNode cluster.Node) error {
	s.cluster.Step("Make the volume's directory, through a pod that sees the node's disk.")
	if err := s.createNamespace(ctx); err != nil {
		return err
	}
	group, ctx := s.cluster.Group(ctx)
	if v.Disk == nil {
		group.Go(func() error {
			if err := s.prepareDisk(ctx, v, diskNode); err != nil {
				return err
			}
			return s.addMounts(ctx, v)
		})
	}
	if v.spec.MountsNFS() {
		group.Go(func() error { return s.startNFSServer(ctx, diskNode) })
	}
	if v.spec.isCSI() {
		group.Go(func() error { return s.installDriver(ctx, v) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if v.spec.MountsNFS() {
		v.server = s.nfsAddress
	}
	v.Direct = s.directSource(v)
	return nil
}

// Refresh reads the volume's PV and CSIDriver again. Only an ephemeral volume needs the pod, which owns its claim.
func (s *Storage) Refresh(ctx context.Context, v *Volume, pod *corev1.Pod) error {
	if v.spec.Ephemeral && (pod == nil || !slices.ContainsFunc(pod.Spec.Volumes, v.isEphemeralSourceOf)) {
		return errors.New("an ephemeral volume has a PV only in a pod that holds it")
	}
	if v.spec.Ephemeral || v.Source.PersistentVolumeClaim != nil {
		if err := s.awaitPV(ctx, v, v.claimIn(pod)); err != nil {
			return err
		}
	}
	return s.describe(ctx, v)
}

// claimIn is the name of the volume's claim. An ephemeral volume's follows from its pod, which must hold it.
func (v *Volume) claimIn(pod *corev1.Pod) string {
	if !v.spec.Ephemeral {
		return v.name
	}
	return pod.Name + "-" + pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, v.isEphemeralSourceOf)].Name
}

// describe fills in the plugin and the driver, from the live PV where there is one.
func (s *Storage) describe(ctx context.Context, v *Volume) error {
	var source corev1.PersistentVolumeSource
	switch {
	case v.PV != nil:
		source = v.PV.Spec.PersistentVolumeSource
	case v.Source.CSI != nil:
		source.CSI = &corev1.CSIPersistentVolumeSource{Driver: v.Source.CSI.Driver}
	case v.Disk != nil:
		source = builders[v.spec.Kind].source(s, v)
	}
	v.Plugin = pluginName(&source)
	if source.CSI == nil {
		return nil
	}
	v.Driver, v.CSIDriver = source.CSI.Driver, nil
	if v.spec.isCSI() {
		v.Driver = s.options.servedBy(v.spec.Driver)
	}
	if !s.cluster.Live() {
		if policy := v.spec.Driver.Policy; policy != PolicyNoObject {
			v.CSIDriver = driverObject(source.CSI.Driver, policy)
		}
		return nil
	}
	object, err := s.cluster.API.StorageV1().CSIDrivers().Get(ctx, source.CSI.Driver, metav1.GetOptions{})
	if err == nil {
		v.CSIDriver = object
	} else if !apierrors.IsNotFound(err) {
		return fmt.Errorf("read CSIDriver %s: %w", source.CSI.Driver, err)
	}
	return nil
}

// mayServe reports whether a pod's volume depends on what serves this one. It may be another of the same server or driver.
func (v *Volume) mayServe(volume corev1.Volume) bool {
	switch {
	case volume.PersistentVolumeClaim != nil:
		return volume.PersistentVolumeClaim.ClaimName == v.name
	case volume.Ephemeral != nil:
		return v.isEphemeralSourceOf(volume)
	case volume.CSI != nil:
		return v.Source.CSI != nil && volume.CSI.Driver == v.Source.CSI.Driver
	case volume.NFS != nil:
		return volume.NFS.Server == v.server
	}
	return false
}

func (v *Volume) isEphemeralSourceOf(volume corev1.Volume) bool {
	return volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate.Labels[volumeLabel] == v.name
}
