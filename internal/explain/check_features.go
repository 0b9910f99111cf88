package explain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/rules/provisioners"
	"github.com/podproof/podproof/internal/explain/finding"
)

// These findings are about fields that only newer versions of Kubernetes act on.

func (s subject) inUserNamespace() bool { return !ptr.Deref(s.Spec.HostUsers, true) }

// drops reports whether the API server would drop the field of a rule. What a cluster holds, it has not dropped.
func (e *explainer) drops(s subject, rule rules.Rule) bool {
	return !e.Live() && len(s.kubelets) > 0 && !rule.HoldsIn(s.kubelets[len(s.kubelets)-1])
}

// gatedField is a field that an older API server drops without a word.
type gatedField struct {
	isSet bool
	name  string
	// under leads from the pod's spec to the field.
	under                    []string
	rule                     rules.Rule
	gate, otherwise, shownBy string
}

func gatedFields(s subject) []gatedField {
	policy := ptr.Deref(s.Spec.SecurityContext, corev1.PodSecurityContext{}).SupplementalGroupsPolicy
	fields := []gatedField{
		{
			s.inUserNamespace(), "hostUsers", nil, ownership.UserNamespaceSameIDs,
			"UserNamespacesSupport", "the pod's root is the node's", "fsgroup/user-namespace/empty-dir",
		},
		{
			ptr.Deref(policy, "") == corev1.SupplementalGroupsPolicyStrict, "supplementalGroupsPolicy", []string{"securityContext"}, ownership.GroupsStrict,
			"SupplementalGroupsPolicy", "the process keeps the groups that its image gives it", "fsgroup/groups-policy/merge",
		},
	}
	for _, c := range s.Spec.Containers {
		recursive := slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
			return ptr.Deref(m.RecursiveReadOnly, "") == corev1.RecursiveReadOnlyEnabled
		})
		fields = append(fields, gatedField{
			recursive, "recursiveReadOnly", []string{"containers", c.Name, "volumeMounts"}, ownership.RecursiveReadOnly,
			"RecursiveReadOnlyMounts", "container " + c.Name + " can write to whatever is mounted inside the volume", "fsgroup/image-volume/read-only-submount",
		})
	}
	return fields
}

func (e *explainer) droppedFields(s subject) (findings []finding.Finding) {
	for _, field := range gatedFields(s) {
		if field.isSet && e.drops(s, field.rule) {
			fix := finding.Change{
				What: "Do not count on it before Kubernetes " + field.rule.First.String() + ".",
				Risk: "It takes effect with the upgrade, and then needs containerd 2.0 or a recent CRI-O.",
			}
			f := shownBy(field.shownBy, found(finding.MisplacedField, finding.Warning, "", fix,
				"Before %s Kubernetes drops %s unless the gate %s is on, so %s.", field.rule.First, field.name, field.gate, field.otherwise))
			f[0].Path = slices.Concat(field.under, []string{field.name})
			findings = append(findings, f...)
		}
	}
	return findings
}

// unmappedVolume finds an NFS volume in a pod with a user namespace.
func (e *explainer) unmappedVolume(s subject, v *Volume) []finding.Finding {
	if !s.inUserNamespace() || e.drops(s, ownership.UserNamespaceNoNFS) || slices.ContainsFunc(s.Pods, isReady) ||
		slices.ContainsFunc(v.backings, func(b backing) bool { return !b.mountsNFS() }) {
		return nil
	}
	severity, proviso := finding.Error, ""
	if guess := v.backings[0].guess; guess != "" {
		severity, proviso = finding.Warning, " That holds "+guess+"."
	}
	return shownBy("fsgroup/user-namespace/nfs", found(finding.MisplacedField, severity, "", finding.Change{
		What: "Remove hostUsers: false, or keep this data on a disk.", Patch: `{"hostUsers":null}`, Risk: "Without a user namespace, the pod's users are the node's, root included.",
	}, "The pod will not start: hostUsers: false needs id-mapped mounts, and volume %s is on NFS, which has none.%s", v.Name, proviso))
}

func (b *backing) mountsNFS() bool {
	return b.missing == "" && (b.volume.Plugin == ownership.NFS || provisioners.ServesOnlyNFS(b.driver) ||
		provisioners.Named(b.driver).Walks(ownership.Attribute(b.attributes, "protocol")))
}

func hiddenMode(v *Volume) []finding.Finding {
	dir := v.spec.EmptyDir
	if dir == nil || dir.Medium != corev1.StorageMediumMemory || ptr.Deref(dir.Mode, 0o777)&0o777 == 0o777 {
		return nil
	}
	return shownBy("fsgroup/empty-dir-mode/memory", found(finding.MisplacedField, finding.Warning, "", finding.Change{
		What: "Set the mode with chmod in an init container that runs as root, or take the volume out of memory.", Risk: "On a disk, its files outlast a power cut.",
	}, "Volume %s is open to every user in the pod: as of Kubernetes 1.37, the mode of an emptyDir in memory has no effect.", v.Name))
}
