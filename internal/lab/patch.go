package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

// SharedDirectory is the same directory on every native node of a lab cluster.
const SharedDirectory = "/var/lib/podproof-shared"

// Adapt readies the sandbox for a new cluster, and changes a stock kind config into the lab's.
func (l *Lab) Adapt(ctx context.Context, sandbox *Sandbox, config *v1alpha4.Cluster) error {
	if err := sandbox.ensureNetwork(ctx); err != nil {
		return err
	}
	archives, err := l.systemArchives(ctx)
	if err != nil {
		return err
	}
	return patch(config, archives, sandbox.dir)
}

func patch(config *v1alpha4.Cluster, archives, stateDir string) error {
	mounts := []v1alpha4.Mount{{HostPath: archives, ContainerPath: "/kind/images", Readonly: true}}
	for name, onNode := range map[string]string{"hosts": "/kind/hosts", "shared": SharedDirectory} {
		dir := filepath.Join(stateDir, name)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return fmt.Errorf("create a folder for the lab's nodes: %w", err)
		}
		mounts = append(mounts, v1alpha4.Mount{HostPath: dir, ContainerPath: onNode})
	}
	config.Networking.DisableDefaultCNI = true
	config.Networking.KubeProxyMode = v1alpha4.NFTablesProxyMode
	config.KubeadmConfigPatches = append(config.KubeadmConfigPatches,
		fmt.Sprintf(embedded("cluster-patch.yaml"), etcdTag, coreDNSVersion), embedded("kubelet-patch.yaml"))
	for i := range config.Nodes {
		config.Nodes[i].ExtraMounts = append(config.Nodes[i].ExtraMounts, mounts...)
	}
	return nil
}
