// Package storage installs the NFS server and CSI drivers that cases ask for, and makes their volumes.
package storage

import (
	"context"
	"fmt"
	"path"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/e2e-framework/klient/k8s"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/podproof/podproof/framework/cluster"
)

// nodeRoot holds each run's directories. On a kind node only /var is a real file system.
const nodeRoot = "/var/lib/podproof"

// Options say what serves the CSI cases.
type Options struct {
	// LabNFSPlugin is true when the nfsplugin role holds the lab driver instead of csi-driver-nfs.
	LabNFSPlugin bool
	// PreferNFS gives csi-driver-nfs every volume of BackingAny that it can serve.
	PreferNFS bool
	// SharedDirectory, if set, is a path that shows the same directory on every native node.
	SharedDirectory string
	// Fault names a deliberate fault of the lab driver's directory backing, for the self-test.
	Fault string
	// Subject, if set, serves the volumes of kind UnderTest.
	Subject *Subject
}

// Storage installs each part on first use and shares it between suites. It is safe for concurrent use.
type Storage struct {
	cluster *cluster.Cluster
	options Options
	// nfs holds what CloseNFS removes, and native everything else.
	nfs, native *scope
	volumes     atomic.Int64
}

// New installs nothing yet.
func New(c *cluster.Cluster, options Options) *Storage {
	return &Storage{cluster: c, options: options, nfs: newScope(c), native: newScope(c)}
}

// PrefersNFS reports whether volumes of BackingAny go to csi-driver-nfs.
func (s *Storage) PrefersNFS() bool { return s.options.PreferNFS }

// Settle gives a driver of BackingAny its backing in this run, and returns any other as it is.
func (s *Storage) Settle(d Driver) Driver {
	switch {
	case d.Backing != BackingAny:
	case s.options.PreferNFS && !d.MountGroup:
		d.Backing = BackingNFS
	default:
		d.Backing = BackingDirectory
	}
	return d
}

// runRoot is the run's directory on every node.
func (s *Storage) runRoot() string { return path.Join(nodeRoot, s.cluster.RunID()) }

// namespace holds the server, the drivers and the disk pods.
func (s *Storage) namespace(ctx context.Context) (string, error) {
	return once(ctx, s.native, "namespace", func(ctx context.Context) (string, error) {
		name, err := s.cluster.CreateNamespace(ctx, "storage")
		if err == nil {
			s.native.record(layerAccess, &corev1.Namespace{ObjectMeta: named("", name)})
		}
		return name, err
	})
}

// render builds a base of fixtures/ in the storage namespace, with an image for each role that it names.
func (s *Storage) render(ctx context.Context, base string, images map[cluster.Role]cluster.Role) ([]k8s.Object, error) {
	var overlay types.Kustomization
	for placeholder, role := range images {
		image, err := s.cluster.Image(role)
		if err != nil {
			return nil, err
		}
		overlay.Images = append(overlay.Images, types.Image{Name: string(placeholder), NewName: image})
	}
	var err error
	if overlay.Namespace, err = s.namespace(ctx); err != nil {
		return nil, err
	}
	return cluster.Render(ctx, base, overlay)
}

// find returns the first object of a type.
func find[T k8s.Object](objects []k8s.Object) (T, error) {
	for _, object := range objects {
		if typed, ok := object.(T); ok {
			return typed, nil
		}
	}
	var none T
	return none, fmt.Errorf("the manifests hold no %T", none)
}
