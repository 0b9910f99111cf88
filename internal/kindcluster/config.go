package kindcluster

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/yaml"

	kindconfigs "github.com/podproof/podproof/kind-configs"
)

// Config returns the profile of that name, or else the config in that file.
func Config(source string) (*v1alpha4.Cluster, error) {
	if source == kindconfigs.SingleNode || source == kindconfigs.MultiNode {
		return kindconfigs.Load(source)
	}
	text, err := os.ReadFile(source)
	if err != nil {
		return nil, fmt.Errorf("%w; name a file, %s or %s", err, kindconfigs.SingleNode, kindconfigs.MultiNode)
	}
	config := &v1alpha4.Cluster{}
	if err = yaml.UnmarshalStrict(text, config); err == nil {
		err = complete(config)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return config, nil
}

// complete gives a user's config what the cases rely on. The user's own patches come last, and so win.
func complete(config *v1alpha4.Cluster) error {
	base, err := kindconfigs.Load(kindconfigs.SingleNode)
	if err != nil {
		return err
	}
	search := config.Networking.DNSSearch
	switch {
	case config.TypeMeta != base.TypeMeta:
		return fmt.Errorf("a kind config has `kind: %s` and `apiVersion: %s`", base.Kind, base.APIVersion)
	case search != nil && !slices.Equal(*search, *base.Networking.DNSSearch):
		return errors.New("the DNS cases count on podproof's own search list; remove networking.dnsSearch")
	}
	for i := range config.Nodes {
		switch node := &config.Nodes[i]; {
		case node.Image != "":
			return fmt.Errorf("results name one node image; remove `image`, and pass --image node=%s", node.Image)
		case node.Role != "" && node.Role != v1alpha4.ControlPlaneRole && node.Role != v1alpha4.WorkerRole:
			return fmt.Errorf("node %d has the role %q; it must be control-plane or worker", i+1, node.Role)
		}
	}
	if len(config.Nodes) == 0 {
		config.Nodes = base.Nodes
	}
	config.Networking.DNSSearch = base.Networking.DNSSearch
	config.KubeadmConfigPatches = append(base.KubeadmConfigPatches, config.KubeadmConfigPatches...)
	return nil
}
