package kindcluster

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/podproof/podproof/framework/input/document"
	kindconfigs "github.com/podproof/podproof/kind-configs"
)

var configLimits = document.Limits{Bytes: 1 << 20, Depth: 50, Values: 100_000}

// Config returns the profile of that name, or else the config in that file.
func Config(source string) (*v1alpha4.Cluster, error) {
	switch source {
	case kindconfigs.SingleNode, kindconfigs.MultiNode:
		return kindconfigs.Load(source)
	case kindconfigs.DualStack, kindconfigs.IPv6:
		config, err := kindconfigs.Load(source)
		if err != nil {
			return nil, err
		}
		return config, complete(config)
	}
	if _, err := os.Stat(source); err != nil {
		return nil, fmt.Errorf("%w; name a file, %s, %s, %s or %s", err, kindconfigs.SingleNode, kindconfigs.MultiNode, kindconfigs.DualStack, kindconfigs.IPv6)
	}
	documents, err := document.Read(source, strings.NewReader(""), configLimits)
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("%s holds %d documents, and a kind config is one", source, len(documents))
	}
	config, err := document.Strict[v1alpha4.Cluster](documents[0])
	if err != nil {
		return nil, err
	}
	if err := complete(&config); err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return &config, validate(&config)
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
		node := &config.Nodes[i]
		// kind's own reader takes a protocol in either case.
		for j, mapping := range node.ExtraPortMappings {
			node.ExtraPortMappings[j].Protocol = v1alpha4.PortMappingProtocol(strings.ToUpper(string(mapping.Protocol)))
		}
		switch {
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

// validate finds the usual faults for which kind refuses a config. kind's own check is internal, and runs only as it creates.
func validate(config *v1alpha4.Cluster) error {
	network := config.Networking
	switch {
	case !slices.ContainsFunc(config.Nodes, func(n v1alpha4.Node) bool { return n.Role != v1alpha4.WorkerRole }):
		return errors.New("it has no control plane; give one node the role control-plane")
	case !slices.Contains([]v1alpha4.ClusterIPFamily{"", v1alpha4.IPv4Family, v1alpha4.IPv6Family, v1alpha4.DualStackFamily}, network.IPFamily):
		return fmt.Errorf("networking.ipFamily is %q; it must be ipv4, ipv6 or dual", network.IPFamily)
	case !slices.Contains([]v1alpha4.ProxyMode{"", v1alpha4.IPTablesProxyMode, v1alpha4.IPVSProxyMode, v1alpha4.NFTablesProxyMode, "none"}, network.KubeProxyMode):
		return fmt.Errorf("networking.kubeProxyMode is %q; it must be iptables, ipvs, nftables or none", network.KubeProxyMode)
	}
	for _, subnet := range strings.FieldsFunc(network.PodSubnet+","+network.ServiceSubnet, func(r rune) bool { return r == ',' }) {
		if _, err := netip.ParsePrefix(subnet); err != nil {
			return fmt.Errorf("networking has the subnet %q; write it like 10.244.0.0/16", subnet)
		}
	}
	return nil
}
