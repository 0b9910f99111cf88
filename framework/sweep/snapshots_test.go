package sweep

import (
	"testing"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"

	"github.com/podproof/podproof/framework/cluster"
)

func TestOnlyTheRunsSnapshotsGoAndTheirRetainedContentsWithThem(t *testing.T) {
	const ours = "podproof-abc123-fsgroup-1-volume-7"
	custom := func(kind, namespace, name, run string, spec map[string]any) *unstructured.Unstructured {
		object := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
		object.SetGroupVersionKind(snapshotAPI.WithKind(kind))
		object.SetNamespace(namespace)
		object.SetName(name)
		if run != "" {
			object.SetLabels(map[string]string{cluster.RunLabel: run})
		}
		return object
	}
	content := func(name, namespace, snapshot, source string) *unstructured.Unstructured {
		return custom("VolumeSnapshotContent", "", name, "", map[string]any{
			"deletionPolicy": "Retain", "source": map[string]any{source: "id"}, "volumeSnapshotRef": map[string]any{"namespace": namespace, "name": snapshot},
		})
	}
	kinds := map[schema.GroupVersionResource]string{Snapshots: "VolumeSnapshotList", SnapshotContents: "VolumeSnapshotContentList", SnapshotClasses: "VolumeSnapshotClassList"}
	client := fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), kinds,
		custom("VolumeSnapshot", "ns", ours, "abc123", nil), custom("VolumeSnapshot", "ns", "theirs", "", nil),
		custom("VolumeSnapshotClass", "", "ours", "abc123", nil), custom("VolumeSnapshotClass", "", "theirs", "", nil),
		content("ours", "ns", ours, "volumeHandle"), content("theirs", "ns", "theirs", "volumeHandle"),
		content("hand-made", "ns", ours, "snapshotHandle"), content("elsewhere", "other", ours, "volumeHandle"),
		content("of-another-run", "ns", "podproof-def456-fsgroup-1-volume-7", "volumeHandle"))
	g, run := gomega.NewWithT(t), newAPIServer().run(t, "ns")
	run.Dynamic = client
	g.Expect(run.Remove(t.Context())).To(gomega.Succeed())
	var writes []string
	for _, action := range client.Actions() {
		if named, ok := action.(interface{ GetName() string }); ok {
			writes = append(writes, action.GetVerb()+" "+action.GetResource().Resource+"/"+named.GetName())
		}
	}
	g.Expect(writes).To(gomega.Equal([]string{
		"patch volumesnapshotcontents/ours", "delete volumesnapshots/" + ours, "delete volumesnapshotcontents/ours", "delete volumesnapshotclasses/ours",
	}))
}
