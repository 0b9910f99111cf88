package images

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/podproof/podproof/framework/cluster"
)

// Stock returns the published image of each role that is pulled. The sidecars are those of csi-driver-nfs's own release.
func Stock() map[cluster.Role]string {
	return map[cluster.Role]string{
		cluster.RoleShell:       "docker.io/library/busybox:1.37.0",
		cluster.RoleNFSPlugin:   "registry.k8s.io/sig-storage/nfsplugin:v4.13.4",
		cluster.RoleProvisioner: "registry.k8s.io/sig-storage/csi-provisioner:v6.3.0",
		cluster.RoleRegistrar:   "registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.17.0",
		cluster.RoleGlibc:       "docker.io/library/debian:13-slim",
		cluster.RoleMusl:        "docker.io/library/alpine:3.22",
		cluster.RoleBIND:        "registry.k8s.io/e2e-test-images/glibc-dns-testing:2.0.0",
		cluster.RoleBusyBox128:  "docker.io/library/busybox:1.28.4",
	}
}

// stockNodes carry the digests of kind's release notes, because kind pushes a tag again for each of its releases.
var stockNodes = map[string]string{
	"1.34": "kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48",
}

// StockNode returns kind's node image for a minor version of Kubernetes, such as "1.34".
func StockNode(minor string) (string, error) {
	if ref, ok := stockNodes[minor]; ok {
		return ref, nil
	}
	known := strings.Join(slices.Sorted(maps.Keys(stockNodes)), ", ")
	return "", badInput("no node image is known for Kubernetes %q: choose %s, or pass --image node=REF_OR_ARCHIVE", minor, known)
}

const (
	// nodeRegistry serves the node image, without which the registry path cannot start.
	nodeRegistry = "https://registry-1.docker.io"
	reachTimeout = 5 * time.Second
)

// Reachable makes one short request to the node image's registry, and says why that failed if it did.
func Reachable(ctx context.Context) error { return reachable(ctx, nodeRegistry) }

func reachable(ctx context.Context, registry string) error {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, registry+"/v2/", http.NoBody)
	if err != nil {
		return fmt.Errorf("check the registry %s: %w", registry, err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("%s is unreachable: %w", request.URL.Host, err)
	}
	defer response.Body.Close()
	// A captive portal or a proxy's block page answers too, but not in a registry's words.
	open := response.StatusCode == http.StatusOK && response.Header.Get("Docker-Distribution-Api-Version") != ""
	challenges := response.StatusCode == http.StatusUnauthorized && response.Header.Get("Www-Authenticate") != ""
	if !open && !challenges {
		return fmt.Errorf("%s does not answer as a registry: HTTP %d", request.URL.Host, response.StatusCode)
	}
	return nil
}
