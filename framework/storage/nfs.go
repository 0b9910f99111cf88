package storage

import (
	"context"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/cluster"
)

const (
	// nfsServer names the folder in fixtures/, and the Service in it.
	nfsServer = "nfs-server"
	// The two exports of its ganesha.conf, which show one directory.
	plainExport, squashedExport = "/plain", "/squashed"
)

func (s *Storage) exportedDirectory() string { return path.Join(runRoot(s.cluster), "nfs") }

// exported turns a path on the server's disk into the one that clients mount.
func (s *Storage) exported(export, onDisk string) string {
	return path.Join(export, strings.TrimPrefix(onDisk, s.exportedDirectory()))
}

// startNFSServer sets nfsAddress to the server's ClusterIP. A name would not do: the kubelet's nfs plugin mounts
// from the node, whose resolver knows no Service.
func (s *Storage) startNFSServer(ctx context.Context, node cluster.Node) error {
	in := &s.nfs.server
	return in.once(ctx, "the NFS server", func(ctx context.Context) error {
		pod, others, err := s.render(ctx, nfsServer, map[cluster.Role]cluster.Role{cluster.RoleNFSServer: cluster.RoleNFSServer})
		if err != nil {
			return err
		}
		setHostPath(pod, "export", s.exportedDirectory())
		s.cluster.Note("Its nodes must be able to mount NFS, which those of a kept lab cluster may not be.")
		s.cluster.Step("Start the NFS server, and read its address: a node cannot resolve a Service's name.")
		if err := in.create(ctx, others...); err != nil {
			return err
		}
		if err := in.startPod(ctx, pod, node); err != nil {
			return err
		}
		in.keepAlive(ctx, pod, "the NFS server", true)
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: nfsServer}}
		s.nfsAddress, err = s.cluster.Read(ctx, "NFS_SERVER", service, "{.spec.clusterIP}")
		return err
	})
}

// mountOptions are the spec's own, and those that an NFS volume needs.
func (s Spec) mountOptions() []string {
	options := strings.FieldsFunc(s.MountOptions, func(r rune) bool { return r == ',' })
	if !s.MountsNFS() {
		return options
	}
	options = append(options, "nfsvers=4.1")
	if s.RootSquash {
		// Each mount starts with an empty cache, and so sees what was changed through the plain export.
		options = append(options, "nosharecache")
	}
	if s.Shared {
		// Else one node would show its cached owners for up to a minute after the other has changed them.
		options = append(options, "actimeo=0")
	}
	return options
}
