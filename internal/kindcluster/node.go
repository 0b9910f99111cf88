package kindcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"

	"github.com/podproof/podproof/internal/engine"
	"github.com/podproof/podproof/internal/images"
)

// Node is one node's container.
type Node struct {
	Name   string
	engine engine.Engine
	node   nodes.Node
}

// Output runs a command on the node. stdin may be nil.
func (n Node) Output(ctx context.Context, stdin io.Reader, command ...string) (string, error) {
	args := []string{"exec", "--privileged"}
	if stdin != nil {
		args = append(args, "--interactive")
	}
	return n.engine.Output(ctx, stdin, slices.Concat(args, []string{n.Name}, command)...)
}

// Address is the node's IPv4 address.
func (n Node) Address() (netip.Addr, error) {
	address, _, err := n.node.IP()
	if err != nil {
		return netip.Addr{}, fmt.Errorf("find the address of node %s: %w", n.Name, withOutput(err))
	}
	return netip.ParseAddr(address)
}

// Load gives the node those of the images that it lacks.
func (n Node) Load(ctx context.Context, set images.Set) error {
	listed, err := n.Output(ctx, nil, "ctr", "--namespace=k8s.io", "images", "list", "--quiet")
	if err != nil {
		return fmt.Errorf("list the images of node %s: %w", n.Name, err)
	}
	var missing []images.Image
	for _, image := range set {
		if !slices.Contains(strings.Fields(listed), image.Name) {
			missing = append(missing, image)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	archive := images.Archive(missing...)
	defer func() { _ = archive.Close() }()
	if err := nodeutils.LoadImageArchive(n.node, archive); err != nil {
		return fmt.Errorf("load images into node %s: %w", n.Name, withOutput(err))
	}
	return nil
}

// NFSObstacle tries a mount from the node, and says why the node cannot mount NFS, or nothing if it can.
// The attempt makes the kernel load its client. It names no address, so a kernel that has one refuses it at once.
func (n Node) NFSObstacle(ctx context.Context) string {
	_, err := n.Output(ctx, nil, "env", "LC_ALL=C", "mount", "--internal-only", "--types", "nfs4", "probe:/", "/mnt")
	return nfsObstacle(fmt.Sprint(err))
}

func nfsObstacle(mountError string) string {
	switch mountError = strings.ToLower(mountError); {
	case strings.Contains(mountError, "unknown filesystem type"):
		return "its kernel has no NFS client"
	case strings.Contains(mountError, "permission denied"), strings.Contains(mountError, "not permitted"):
		return "a rootless engine may not mount NFS"
	default:
		return ""
	}
}

// SaveLogs writes the kubelet's and containerd's logs into dir.
func (n Node) SaveLogs(ctx context.Context, dir string) error {
	for _, unit := range []string{"kubelet", "containerd"} {
		file, err := os.Create(filepath.Join(dir, n.Name+"-"+unit+".log"))
		if err != nil {
			return fmt.Errorf("save the %s log: %w", unit, err)
		}
		err = n.node.CommandContext(ctx, "journalctl", "--no-pager", "--output=short-precise", "--unit="+unit).SetStdout(file).Run()
		if err := errors.Join(err, file.Close()); err != nil {
			return fmt.Errorf("save the %s log of node %s: %w", unit, n.Name, err)
		}
	}
	return nil
}
