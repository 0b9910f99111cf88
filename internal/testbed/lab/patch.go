package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

// SharedDirectory is the same directory on every native node of a lab cluster.
const SharedDirectory = "/var/lib/podproof-shared"

// apiServerAddress holds for IPv6 too: Podman forwards no port from ::1, which kind would choose.
const apiServerAddress = "127.0.0.1"

// Check says why the lab cannot build the cluster that a user's config describes.
func Check(config *v1alpha4.Cluster) error {
	controlPlanes := slices.DeleteFunc(slices.Clone(config.Nodes), func(n v1alpha4.Node) bool { return n.Role == v1alpha4.WorkerRole })
	network := config.Networking
	switch {
	case len(controlPlanes) > 1:
		return errors.New("the lab has no load balancer, so it takes one control plane")
	case network.PodSubnet != "" && network.PodSubnet != "10.244.0.0/16":
		return errors.New("the lab's pod network is kind's default one; remove podSubnet")
	case network.KubeProxyMode != "" && network.KubeProxyMode != v1alpha4.NFTablesProxyMode:
		return errors.New("the lab runs kube-proxy in nftables mode; remove kubeProxyMode")
	case network.APIServerAddress != "" && network.APIServerAddress != apiServerAddress:
		return errors.New("the lab's API server is reached only at " + apiServerAddress + "; remove apiServerAddress")
	}
	return nil
}

// Adapt readies the sandbox for a new cluster, and changes a stock kind config into the lab's.
func (l *Lab) Adapt(ctx context.Context, sandbox *Sandbox, config *v1alpha4.Cluster) error {
	if err := sandbox.createNetwork(ctx, familyOf(config) != v1alpha4.IPv4Family); err != nil {
		return err
	}
	archives, err := l.systemArchives(ctx)
	if err != nil {
		return err
	}
	return patch(config, l.release, archives, sandbox.dir)
}

func familyOf(config *v1alpha4.Cluster) v1alpha4.ClusterIPFamily {
	return cmp.Or(config.Networking.IPFamily, v1alpha4.IPv4Family)
}

func patch(config *v1alpha4.Cluster, release Kubernetes, archives, stateDir string) error {
	mounts := []v1alpha4.Mount{{HostPath: archives, ContainerPath: "/kind/images", Readonly: true}}
	for name, onNode := range map[string]string{"hosts": "/kind/hosts", "shared": SharedDirectory} {
		dir := filepath.Join(stateDir, name)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return fmt.Errorf("create a folder for the lab's nodes: %w", err)
		}
		mounts = append(mounts, v1alpha4.Mount{HostPath: dir, ContainerPath: onNode})
	}
	if err := os.WriteFile(filepath.Join(stateDir, "hosts", ".ip-family"), []byte(familyOf(config)), 0o644); err != nil {
		return fmt.Errorf("tell the lab's nodes their IP family: %w", err)
	}
	config.Networking.APIServerAddress = apiServerAddress
	config.Networking.DisableDefaultCNI = true
	config.Networking.KubeProxyMode = v1alpha4.NFTablesProxyMode
	if !release.atLeast("1.31") {
		gates := map[string]bool{"NFTablesProxyMode": true}
		maps.Copy(gates, config.FeatureGates)
		config.FeatureGates = gates
	}
	config.KubeadmConfigPatches = append(config.KubeadmConfigPatches,
		fmt.Sprintf(embedded("cluster-patch.yaml"), release.etcdTag()), embedded("kubelet-patch.yaml"))
	for i := range config.Nodes {
		config.Nodes[i].ExtraMounts = append(config.Nodes[i].ExtraMounts, mounts...)
	}
	return nil
}
