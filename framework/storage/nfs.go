package storage

import (
	"context"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/e2e-framework/klient/k8s"

	"github.com/podproof/podproof/framework/cluster"
)

// The two exports of fixtures/nfs-server/ganesha.conf, which show one directory.
const (
	plainExport    = "/plain"
	squashedExport = "/squashed"
)

func (s *Storage) exportedDirectory() string { return path.Join(s.runRoot(), "nfs") }

// nfsServer returns the server's ClusterIP. A name would not do: the kubelet's nfs plugin mounts
// from the node, whose resolver knows no Service.
func (s *Storage) nfsServer(ctx context.Context, node cluster.Node) (string, error) {
	return once(ctx, s.nfs, "the NFS server", func(ctx context.Context) (string, error) {
		pod, others, err := s.nfsServerObjects(ctx)
		if err != nil {
			return "", err
		}
		service, err := find[*corev1.Service](others)
		if err != nil {
			return "", err
		}
		if err := s.nfs.create(ctx, layerServer, others...); err != nil {
			return "", err
		}
		if err := s.nfs.startPod(ctx, layerServer, pod, node); err != nil {
			return "", err
		}
		s.watchOver(ctx, s.nfs, "the NFS server", true, pod)
		return service.Spec.ClusterIP, nil
	})
}

func (s *Storage) nfsServerObjects(ctx context.Context) (pod *corev1.Pod, others []k8s.Object, err error) {
	objects, err := s.render(ctx, "nfs-server", map[cluster.Role]cluster.Role{cluster.RoleNFSServer: cluster.RoleNFSServer})
	if err != nil {
		return nil, nil, err
	}
	if pod, err = find[*corev1.Pod](objects); err != nil {
		return nil, nil, err
	}
	setHostPath(pod, "export", s.exportedDirectory())
	return pod, slices.DeleteFunc(objects, func(object k8s.Object) bool { return object == k8s.Object(pod) }), nil
}

func nfsMountOptions(spec Spec) []string {
	options := []string{"nfsvers=4.1"}
	if spec.RootSquash {
		// Each mount starts with an empty cache, and so sees what was changed through the plain export.
		options = append(options, "nosharecache")
	}
	if spec.Shared {
		// Else one node would show its cached owners for up to a minute after the other has changed them.
		options = append(options, "actimeo=0")
	}
	return options
}
