// Package kindconfigs embeds the cluster profiles. The kind CLI accepts each file as it is.
package kindconfigs

import (
	"embed"
	"fmt"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/yaml"
)

// The profiles.
const (
	SingleNode = "single-node"
	MultiNode  = "multi-node"
	DualStack  = "dual-stack"
	IPv6       = "ipv6"
)

//go:embed *.yaml
var files embed.FS

// Load returns a profile that the caller may change.
func Load(profile string) (*v1alpha4.Cluster, error) {
	text, err := files.ReadFile(profile + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("read kind profile %q: %w", profile, err)
	}
	config := &v1alpha4.Cluster{}
	if err := yaml.UnmarshalStrict(text, config); err != nil {
		return nil, fmt.Errorf("read kind profile %q: %w", profile, err)
	}
	return config, nil
}
