package storage

import (
	"testing"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
)

func TestANodeLocalVolumeIsToldFromALonelyZone(t *testing.T) {
	nodes := lists.Map([]string{"a", "b"}, func(name string) cluster.Node {
		labels := map[string]string{corev1.LabelHostname: "host-" + name, "driver/node": name, "zone": "zone-" + name, "region": "one"}
		return cluster.Node{Name: name, Object: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}}
	})
	in := func(key, value string) []corev1.NodeSelectorRequirement {
		return []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}
	}
	for name, test := range map[string]struct {
		term  corev1.NodeSelectorTerm
		reach int
		local bool
	}{
		"by host name":       {corev1.NodeSelectorTerm{MatchExpressions: in(corev1.LabelHostname, "host-b")}, 1, true},
		"by the node's name": {corev1.NodeSelectorTerm{MatchFields: in("metadata.name", "b")}, 1, true},
		"by a driver's key":  {corev1.NodeSelectorTerm{MatchExpressions: in("driver/node", "b")}, 1, true},
		"a zone of one node": {corev1.NodeSelectorTerm{MatchExpressions: in("zone", "zone-b")}, 1, false},
		"a region":           {corev1.NodeSelectorTerm{MatchExpressions: in("region", "one")}, 2, false},
	} {
		g, pv := gomega.NewWithT(t), &corev1.PersistentVolume{}
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{test.term}}}
		g.Expect(reaching(pv, nodes, false)).To(gomega.HaveLen(test.reach), name)
		if _, err := reaching(pv, nodes, true); test.local {
			g.Expect(err).To(gomega.MatchError(ErrNodeLocal), name)
		} else {
			g.Expect(err).NotTo(gomega.HaveOccurred(), name)
		}
	}
}

func runningPod(namespace, name string, args []string, images ...string) corev1.Pod {
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	for _, image := range images {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: image, Image: image, Args: args})
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: image, ImageID: "any@sha256:" + image[:1]})
	}
	return pod
}

func TestADriverIsIdentifiedByItsOwnPodsAlone(t *testing.T) {
	g := gomega.NewWithT(t)
	all := func() []corev1.Pod {
		return []corev1.Pod{
			runningPod("csi", "controller", nil, "k/csi-provisioner:v6", "v/disk:v1.2"),
			runningPod("csi", "node", []string{"--kubelet-registration-path=/var/lib/kubelet/plugins/disk.example/csi.sock"}, "k/csi-node-driver-registrar:v2", "v/disk:v1.2"),
			runningPod("csi", "another-driver", []string{"--drivername=my-disk.example"}, "k/csi-provisioner:v6", "o/other:v9"),
			runningPod("csi", "debugging", nil, "v/disk:v1.2"),
			runningPod("paths", "local", nil, "r/local-path-provisioner:v0.0.37"),
		}
	}
	name := func(pod corev1.Pod) string { return pod.Name }
	driver := &results.Driver{Name: "disk.example"}
	g.Expect(lists.Map(podsOf(driver, all()), name)).To(gomega.Equal([]string{"controller", "node"}))
	images, version := identify(driver, podsOf(driver, all()))
	g.Expect(version).To(gomega.Equal("v1.2"))
	g.Expect(images).To(gomega.Equal([]results.Image{
		{Reference: "v/disk:v1.2", Digest: "sha256:v"}, {Reference: "k/csi-provisioner:v6", Digest: "sha256:k"}, {Reference: "k/csi-node-driver-registrar:v2", Digest: "sha256:k"},
	}))

	driver = &results.Driver{Name: "rancher.io/local-path", NotCSI: true}
	_, version = identify(driver, podsOf(driver, all()))
	g.Expect(version).To(gomega.Equal("v0.0.37"))
}

func TestADriverThatIsNamedNowhereGoesByItsImage(t *testing.T) {
	plugin := func(name, image string, args ...string) (pod corev1.Pod) {
		pod.Name, pod.Namespace, pod.Spec.Containers = name, name, []corev1.Container{{Image: image, Args: args}}
		return pod
	}
	found := podsOf(&results.Driver{Name: "nfs.csi.k8s.io"}, []corev1.Pod{
		plugin("stock", "registry.k8s.io/sig-storage/nfsplugin:v4.13.4", "-v=5"),
		plugin("renamed", "registry.k8s.io/sig-storage/nfsplugin:v4.9.0", "--drivername=nfs2.example"),
		plugin("other", "registry.k8s.io/sig-storage/smbplugin:v1.20.3"),
	})
	gomega.NewWithT(t).Expect(found).To(gomega.HaveExactElements(gomega.HaveField("Name", "stock")))
}
