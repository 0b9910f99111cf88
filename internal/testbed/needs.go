package testbed

import (
	"maps"
	"slices"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/internal/testbed/images"
)

// This file derives what a run needs from its cases and flags: which images, and whether NFS.

// emulatedRoles are all that can run on an emulated node. Its disk always holds them, so that every selection shares one.
var emulatedRoles = []cluster.Role{
	cluster.RoleShell, cluster.RoleHelper, cluster.RoleNFSServer, cluster.RoleNFSPlugin, cluster.RoleProvisioner, cluster.RoleRegistrar,
}

// selects reports whether a selected case carries the label.
func (k *Kind) selects(label string) bool {
	return slices.ContainsFunc(k.selected, func(c cases.Info) bool { return c.Has(label) })
}

// needsSecondNode reports whether a case needs two native nodes. Where NFS is emulated, its cases get emulated ones.
func (k *Kind) needsSecondNode(emulatesNFS bool) bool {
	return slices.ContainsFunc(k.selected, func(c cases.Info) bool {
		return c.Has(cases.LabelMultiNode) && (!emulatesNFS || !c.Has(cases.LabelNFS))
	})
}

// mayPreferNFS reports whether some case would go to csi-driver-nfs, should the nodes turn out to mount NFS.
func (k *Kind) mayPreferNFS() bool {
	return k.options.CSIDriver != CSIDriverLab && k.options.Fault == "" &&
		slices.ContainsFunc(k.selected, func(c cases.Info) bool { return c.AnyDriver })
}

// prefersNFS is mayPreferNFS once the images and the nodes' kernel are known.
func (k *Kind) prefersNFS() bool {
	canServe := k.kernel.NFSObstacle == "" && k.images.has(cluster.RoleNFSServer) && k.images.has(cluster.RoleNFSPlugin) && !k.images.labNFSPlugin
	return k.mayPreferNFS() && (canServe || k.options.CSIDriver == CSIDriverNFS)
}

// mayEmulate reports whether the run boots an emulated node, should the native ones not mount NFS.
func (k *Kind) mayEmulate() bool {
	needsNFS := k.selects(cases.LabelNFS) || k.mayPreferNFS() && k.options.CSIDriver == CSIDriverNFS
	return k.options.Images == ImagesLocal && k.options.Emulation != EmulationOff && needsNFS
}

// roles lists the images that the run gets for its pods. Nodes of a rootless engine are known not to mount NFS.
func (k *Kind) roles(rootless bool) []cluster.Role {
	roles := []cluster.Role{cluster.RoleShell}
	for _, info := range k.selected {
		roles = append(roles, info.Images...)
	}
	if k.mayPreferNFS() {
		roles = append(roles, cluster.RoleNFSServer, cluster.RoleNFSPlugin)
	}
	if k.mayEmulate() {
		roles = append(roles, emulatedRoles...)
	}
	// Any exported case can run on a kept cluster, unless that was made for a vendor's driver alone.
	if k.options.Keep && k.options.Reuse == "" && slices.ContainsFunc(k.selected, func(c cases.Info) bool { return !c.Has(cases.LabelClass) }) {
		roles = slices.AppendSeq(roles, maps.Keys(images.ByHand()))
	}
	if rootless {
		roles = slices.DeleteFunc(roles, func(role cluster.Role) bool { return role == cluster.RoleNFSServer || role == cluster.RoleNFSPlugin })
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}
