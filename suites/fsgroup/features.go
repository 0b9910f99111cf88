package fsgroup

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/facts"
)

// Some fields of a pod or a volume need a feature gate, a runtime or a kernel that a cluster may lack. Their cases do not apply there.

const eventNoSandbox = "FailedCreatePodSandBox"

// Without its id, one cause is one reason in the reports.
var sandboxID = regexp.MustCompile(` "[0-9a-f]{64}"`)

// lackedBy says what the node reports that it cannot do for one of the case's pods.
func (e *experiment) lackedBy(node cluster.Node) error {
	if node.Object == nil {
		return nil
	}
	status := node.Object.Status
	var runtime corev1.NodeRuntimeHandlerFeatures
	for _, handler := range status.RuntimeHandlers {
		if handler.Name == "" {
			runtime = ptr.Deref(handler.Features, runtime)
		}
	}
	takesPolicy := status.Features != nil && ptr.Deref(status.Features.SupplementalGroupsPolicy, false)
	switch {
	case e.Volume.needsSigner() && node.Kubelet.LessThan(version.MajorMinor(1, 37)):
		return cases.NotApplicableError("podproof signs pod certificates through the stable API, which came with Kubernetes 1.37")
	case !ptr.Deref(runtime.UserNamespaces, false) && e.anyStep(func(s step) bool { return s.Pod.inUserNamespace() }):
		return cases.NotApplicableError("the node reports no user namespaces, which need Kubernetes 1.33 and containerd 2.0")
	case !ptr.Deref(runtime.RecursiveReadOnlyMounts, false) && e.anyStep(func(s step) bool { return s.Mount.RecursiveReadOnly }):
		return cases.NotApplicableError("the node reports no recursive read-only mounts, which need Kubernetes 1.31 and containerd 2.0")
	case !takesPolicy && e.anyStep(func(s step) bool { return s.Pod != nil && s.Pod.GroupsPolicy != "" }):
		return cases.NotApplicableError("the node reports no supplementalGroupsPolicy, which needs Kubernetes 1.33 and containerd 2.0")
	}
	return nil
}

// droppedFrom names a field that the API server took out of the live pod, as it does without a word where a gate is off.
func (p *pod) droppedFrom(live *corev1.PodSpec) error {
	switch {
	case p.inUserNamespace() && ptr.Deref(live.HostUsers, true):
		return cases.NotApplicableError("the API server drops hostUsers, which is on by default from Kubernetes 1.33")
	case p.GroupsPolicy != "" && live.SecurityContext.SupplementalGroupsPolicy == nil:
		return cases.NotApplicableError("the API server drops supplementalGroupsPolicy, which is on by default from Kubernetes 1.33")
	}
	return nil
}

// gates names the feature gates without which the API server drops a part of the volume.
func (v volume) gates() (gates []string) {
	for gate, needed := range map[string]bool{
		"ImageVolume":                  v.isImage(),
		"EmptyDirVolumeMode":           v.Mode != nil,
		"AtomicWriteVolumeUserFields":  v.DefaultUser != nil || slices.ContainsFunc(v.Items, func(it item) bool { return it.User != nil }),
		"ClusterTrustBundleProjection": v.drawsOn(fromTrustBundle),
		"PodCertificateRequest":        v.needsSigner(),
	} {
		if needed {
			gates = append(gates, gate)
		}
	}
	slices.Sort(gates)
	return gates
}

// droppedVolume looks at the live pod's volume with this index, which is -1 if it is gone.
func (t *trial) droppedVolume(live []corev1.Volume, at int) error {
	if gates := t.Volume.gates(); len(gates) > 0 && (at < 0 || !equality.Semantic.DeepDerivative(t.source, live[at].VolumeSource)) {
		return cases.NotApplicableError("the API server drops what needs the feature gate " + strings.Join(gates, " and "))
	}
	return nil
}

// blameUserNamespace reads why a pod in a user namespace did not start. A node can report the feature and still fail,
// with a kernel before 6.3 or inside a container, as kind's nodes are.
func (b *batch) blameUserNamespace(ctx context.Context, failure error) error {
	said := append(b.Cluster.EventLines(ctx, b.pod), failure.Error())
	for _, line := range said {
		unmapped := strings.Contains(line, "MOUNT_ATTR_IDMAP")
		// The runtime names the volume by its place in the kubelet's directory.
		if unmapped && b.step.MayBlock && (strings.Contains(line, "/kubernetes.io~nfs/") || strings.Contains(line, "/kubernetes.io~csi/")) {
			return blockedError(facts.PodNotMapped)
		}
		if unmapped || strings.HasPrefix(line, eventNoSandbox) {
			return cluster.UnavailableError("the node cannot run this pod in a user namespace: " + sandboxID.ReplaceAllString(line, ""))
		}
	}
	return failure
}

// proveUserNamespace records which of the node's ids the pod's own start at. Without it, equal owners would show nothing.
func (b *batch) proveUserNamespace(ctx context.Context) error {
	if !b.step.Pod.inUserNamespace() {
		return nil
	}
	text, err := b.Cluster.Run(ctx, b.pod, cluster.Command{Container: userContainer, Args: []string{"cat", "/proc/self/uid_map"}})
	if err != nil {
		return err
	}
	// Its words are the first id inside, the first outside, and a count.
	mapping := strings.Fields(text)
	if len(mapping) != 3 || mapping[1] == "0" {
		return fmt.Errorf("the pod is in no user namespace of its own: its uid_map is %q", mapping)
	}
	for _, t := range b.trials {
		t.details["the pod's root on the node"] = "uid " + mapping[1]
	}
	return nil
}
