package cluster

import (
	"cmp"
	"fmt"
	"strings"
)

// Role is the part that an image plays in a run.
type Role string

// The image roles.
const (
	RoleNode        Role = "node"
	RoleShell       Role = "shell"
	RoleNFSServer   Role = "nfs-server"
	RoleNFSPlugin   Role = "nfsplugin"
	RoleProvisioner Role = "provisioner"
	RoleRegistrar   Role = "registrar"
	// RoleHelper holds the project's own code: the lab driver and the Go resolver client.
	RoleHelper Role = "helper"
	// The next six are DNS clients. RoleShell is the current BusyBox.
	RoleGlibc      Role = "glibc"
	RoleMusl       Role = "musl"
	RoleBIND       Role = "bind"
	RoleBusyBox128 Role = "busybox-1.28"
	RoleCAres      Role = "c-ares"
	RoleNginx      Role = "nginx"
	// RoleCoreDNS is the server that traces queries on a cluster whose own DNS must be left alone.
	RoleCoreDNS Role = "coredns"
	// RoleMkfs makes the file systems of the volumes that lie on a block device.
	RoleMkfs Role = "mkfs"
	// RoleBastion holds the platform suite's proxy and network tools.
	RoleBastion Role = "bastion"
)

// Roles lists every role.
func Roles() []Role {
	return []Role{
		RoleNode, RoleShell, RoleNFSServer, RoleNFSPlugin, RoleProvisioner, RoleRegistrar,
		RoleHelper, RoleGlibc, RoleMusl, RoleBIND, RoleBusyBox128, RoleCAres, RoleNginx, RoleCoreDNS, RoleMkfs, RoleBastion,
	}
}

// Image returns the reference that pods use for the role, or an UnavailableError.
func (c *Cluster) Image(role Role) (string, error) {
	if ref, ok := c.options.Images[role]; ok {
		return ref, nil
	}
	reason, source := cmp.Or(c.options.MissingImages[role], "none was given"), "REF_OR_ARCHIVE"
	if !c.Owned() {
		source = "REF"
	}
	return "", UnavailableError(fmt.Sprintf("no %s image: %s; pass --image %s=%s", role, reason, role, source))
}

// StockImages returns the published image of each role that is pulled. The sidecars are those of csi-driver-nfs's own release.
func StockImages() map[Role]string {
	return map[Role]string{
		RoleShell:       "docker.io/library/busybox:1.37.0",
		RoleNFSPlugin:   "registry.k8s.io/sig-storage/nfsplugin:v4.13.4",
		RoleProvisioner: "registry.k8s.io/sig-storage/csi-provisioner:v6.3.0",
		RoleRegistrar:   "registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.17.0",
		RoleGlibc:       "docker.io/library/debian:13-slim",
		RoleMusl:        "docker.io/library/alpine:3.22",
		RoleBIND:        "registry.k8s.io/e2e-test-images/glibc-dns-testing:2.0.0",
		RoleBusyBox128:  "docker.io/library/busybox:1.28.4",
		RoleNginx:       "docker.io/library/nginx:1.28-alpine",
	}
}

// PulledImages returns the reference of each role that a cluster can pull for itself, under the registry prefix if there is one.
func PulledImages(prefix string) map[Role]string {
	refs := StockImages()
	// This one is needed only where the cluster's own DNS must be left alone.
	refs[RoleCoreDNS] = "registry.k8s.io/coredns/coredns:v1.12.1"
	for role, ref := range refs {
		refs[role] = RedirectImage(prefix, ref)
	}
	return refs
}

// RedirectImage puts the prefix in place of the reference's registry. An empty prefix changes nothing.
func RedirectImage(prefix, ref string) string {
	if prefix == "" {
		return ref
	}
	_, path, _ := strings.Cut(QualifiedImage(ref), "/")
	return strings.TrimSuffix(prefix, "/") + "/" + path
}

// QualifiedImage names Docker Hub in a reference that names no registry. Podman, as Debian sets it up, pulls no such short name.
func QualifiedImage(ref string) string {
	switch host, _, nested := strings.Cut(ref, "/"); {
	case !nested:
		return "docker.io/library/" + ref
	case strings.ContainsAny(host, ".:") || host == "localhost":
		return ref
	default:
		return "docker.io/" + ref
	}
}

// ImageTag is empty for a reference without a tag.
func ImageTag(ref string) string {
	named, _, _ := strings.Cut(ref, "@")
	_, tag, _ := strings.Cut(named[strings.LastIndex(named, "/")+1:], ":")
	return tag
}
