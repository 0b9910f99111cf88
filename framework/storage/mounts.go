package storage

import (
	"context"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/cluster"
)

// Some volumes are more than a directory: they lie on a block device, or have a second file system mounted inside them.

const (
	// Submount is the directory of a volume on which Spec.Submount mounts a tmpfs.
	Submount = "sub"
	// deviceName and exitNoDevice are those of attach-disk.sh.
	deviceName, exitNoDevice = "device", 69
	// unmountSeconds is how long a mounting pod has to undo its mounts.
	unmountSeconds = 10
)

// addMounts gives the volume's directory the device or the submount that its spec asks for.
func (s *Storage) addMounts(ctx context.Context, v *Volume) error {
	switch {
	case v.spec.FileSystem != "":
		s.cluster.Step("Make a loop device with a new " + v.spec.FileSystem + " file system.")
		pod, err := s.mountingPod(ctx, cluster.RoleMkfs, v.Node)
		if err != nil {
			return err
		}
		output, err := s.cluster.Exec(ctx, pod, cluster.Command{Args: fixtures.Script("attach-disk", v.Disk.Path, v.spec.FileSystem)})
		switch {
		case err != nil || output.ExitCode == 0:
			return err
		case output.ExitCode == exitNoDevice:
			return cluster.UnavailableError("the node cannot mount " + v.spec.FileSystem + " from a loop device, which needs a rootful engine and the kernel's modules for both")
		}
		return fmt.Errorf("make a loop device with %s: %s", v.spec.FileSystem, strings.TrimSpace(output.Stderr))
	case v.spec.Submount:
		s.cluster.Step("Mount a tmpfs inside the volume.")
		pod, err := s.mountingPod(ctx, cluster.RoleShell, v.Node)
		if err != nil {
			return err
		}
		at := path.Join(v.Disk.Path, Submount)
		for _, args := range [][]string{mkdir(at), {"mount", "-t", "tmpfs", "-o", "size=1m,mode=0755", "tmpfs", at}} {
			if _, err := s.cluster.Run(ctx, pod, cluster.Command{Args: args}); err != nil {
				return err
			}
		}
	}
	return nil
}

// mountingPod is privileged, and what it mounts in the run's directory the node sees too. It goes with the drivers.
func (s *Storage) mountingPod(ctx context.Context, role cluster.Role, node cluster.Node) (*corev1.Pod, error) {
	image, err := s.cluster.Image(role)
	if err != nil {
		return nil, err
	}
	pod := cluster.AsRoot(cluster.IdlePod(s.namespace, "mounts-"+string(role)+"-"+shortHash(node.Name), node, image))
	mountRoot(pod, "/")
	main := &pod.Spec.Containers[0]
	main.Command, main.SecurityContext = fixtures.Script("hold-mounts", runRoot(s.cluster)), &corev1.SecurityContext{Privileged: new(true)}
	main.VolumeMounts[0].MountPropagation = new(corev1.MountPropagationBidirectional)
	pod.Spec.TerminationGracePeriodSeconds = new(int64(unmountSeconds))
	in := &s.native.drivers
	return pod, in.once(ctx, "pod "+pod.Name, func(ctx context.Context) error {
		s.cluster.Note("It mounts a file system on the node, from a privileged pod.")
		return in.startPod(ctx, pod.DeepCopy(), node)
	})
}
