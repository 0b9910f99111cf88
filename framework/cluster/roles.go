package cluster

import "fmt"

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
	// RoleGlibc, RoleMusl, RoleBIND and RoleBusyBox128 are DNS clients. RoleShell is the current BusyBox.
	RoleGlibc      Role = "glibc"
	RoleMusl       Role = "musl"
	RoleBIND       Role = "bind"
	RoleBusyBox128 Role = "busybox-1.28"
	// RoleCoreDNS is the server that traces queries on a cluster whose own DNS must be left alone.
	RoleCoreDNS Role = "coredns"
	// RoleBastion holds the platform suite's proxy and network tools.
	RoleBastion Role = "bastion"
)

// Roles lists every role.
func Roles() []Role {
	return []Role{
		RoleNode, RoleShell, RoleNFSServer, RoleNFSPlugin, RoleProvisioner, RoleRegistrar,
		RoleHelper, RoleGlibc, RoleMusl, RoleBIND, RoleBusyBox128, RoleCoreDNS, RoleBastion,
	}
}

// Image returns the reference that pods use for the role, or an UnavailableError.
func (c *Cluster) Image(role Role) (string, error) {
	if ref, ok := c.options.Images[role]; ok {
		return ref, nil
	}
	reason := c.options.MissingImages[role]
	if reason == "" {
		reason = "none was given"
	}
	source := "REF_OR_ARCHIVE"
	if !c.Owned() {
		source = "REF"
	}
	return "", UnavailableError(fmt.Sprintf("no %s image: %s; pass --image %s=%s", role, reason, role, source))
}
