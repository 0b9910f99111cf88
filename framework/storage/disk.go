package storage

import (
	"context"
	"fmt"
	"hash/crc32"
	"path"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/cluster"
)

// One exec makes this many directories, so that a volume seldom waits for its own.
const directoriesAtOnce = 256

// Disk is a volume's directory as root sees it from a long-lived pod of the shell role, with no volume plugin between.
// On NFS that is the server's disk, and the server caches listings: write there only before anything has mounted the volume.
type Disk struct {
	Pod  *corev1.Pod
	Path string
}

// area is a directory on one node that holds a directory for each volume.
type area struct {
	node cluster.Node
	path string
}

// roots are the directories of a node under which every area lies.
func (s *Storage) roots() []string {
	if s.options.SharedDirectory == "" {
		return []string{nodeRoot}
	}
	return []string{nodeRoot, s.options.SharedDirectory}
}

// mountRoots shows the node's roots to the pod's first container, under the prefix.
func (s *Storage) mountRoots(pod *corev1.Pod, prefix string) {
	container := &pod.Spec.Containers[0]
	for i, root := range s.roots() {
		name := "root-" + strconv.Itoa(i)
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: hostDirectory(root)}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path.Join(prefix, root)})
	}
}

// diskPod sees the node's roots at their own paths.
func (s *Storage) diskPod(ctx context.Context, node cluster.Node) (*corev1.Pod, error) {
	in := s.native
	if node.Emulated {
		// That node stops with NFS.
		in = s.nfs
	}
	return once(ctx, in, "the disk pod of "+node.Name, func(ctx context.Context) (*corev1.Pod, error) {
		pod, err := s.newDiskPod(ctx, node)
		if err != nil {
			return nil, err
		}
		return pod, in.startPod(ctx, layerDisks, pod, node)
	})
}

func (s *Storage) newDiskPod(ctx context.Context, node cluster.Node) (*corev1.Pod, error) {
	image, err := s.cluster.Image(cluster.RoleShell)
	if err != nil {
		return nil, err
	}
	namespace, err := s.namespace(ctx)
	if err != nil {
		return nil, err
	}
	pod := cluster.AsRoot(cluster.IdlePod(namespace, "disk-"+shortHash(node.Name), node, image))
	s.mountRoots(pod, "/")
	return pod, nil
}

// directory returns the volume's own directory in the area, which exists and is empty.
func (s *Storage) directory(ctx context.Context, in *scope, where area, number int64) (Disk, error) {
	pod, err := s.diskPod(ctx, where.node)
	if err != nil {
		return Disk{}, err
	}
	first := number - number%directoriesAtOnce
	key := fmt.Sprintf("directories from %d in %s on %s", first, where.path, where.node.Name)
	err = onceDo(ctx, in, key, func(ctx context.Context) error {
		paths := make([]string, directoriesAtOnce)
		for i := range paths {
			paths[i] = path.Join(where.path, directoryName(first+int64(i)))
		}
		_, err := s.cluster.Run(ctx, pod, cluster.Command{Args: mkdir(paths...)})
		return err
	})
	return Disk{Pod: pod, Path: path.Join(where.path, directoryName(number))}, err
}

func mkdir(paths ...string) []string { return append([]string{"mkdir", "-p", "-m", "0755"}, paths...) }

func directoryName(number int64) string { return "v" + strconv.FormatInt(number, 10) }

func hostDirectory(dir string) *corev1.HostPathVolumeSource {
	return &corev1.HostPathVolumeSource{Path: dir, Type: new(corev1.HostPathDirectoryOrCreate)}
}

// shortHash stands for a text in a name whose length is limited.
func shortHash(text string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(text))) }

// setHostPath points one of the pod's volumes at a directory of the node.
func setHostPath(pod *corev1.Pod, volume, dir string) {
	for i := range pod.Spec.Volumes {
		if pod.Spec.Volumes[i].Name == volume {
			pod.Spec.Volumes[i].HostPath = hostDirectory(dir)
		}
	}
}
