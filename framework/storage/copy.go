package storage

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podproof/podproof/framework/recipe"
	"github.com/podproof/podproof/framework/sweep"
)

// Copy makes a volume of the Subject from another, which no pod may mount, by an operation that Copies.
// The name is as in a Spec. A snapshot is named after the claim that it is of, and is swept with that claim.
func (s *Storage) Copy(ctx context.Context, source *Volume, op Operation, name string) (*Volume, error) {
	v := &Volume{
		namespace:  source.namespace,
		spec:       Spec{Kind: UnderTest, Name: name, AccessModes: source.spec.AccessModes, Bytes: source.spec.Bytes, Shared: source.spec.Shared},
		dataSource: &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: source.name},
	}
	if op == Snapshot {
		restoreSize, err := s.takeSnapshot(ctx, source)
		if err != nil {
			return nil, err
		}
		// A driver may have rounded the source up.
		v.spec.Bytes = max(v.spec.Bytes, restoreSize)
		v.dataSource.APIGroup, v.dataSource.Kind = new(sweep.Snapshots.Group), "VolumeSnapshot"
	}
	v, err := s.create(ctx, v)
	if err != nil || !s.cluster.Live() {
		return v, err
	}
	switch was, is := source.PV.Spec.CSI, v.PV.Spec.CSI; {
	case v.Claim.Spec.DataSource == nil:
		return nil, fmt.Errorf("the cluster took the dataSource out of claim %s", v.name)
	case was != nil && is != nil && was.VolumeHandle == is.VolumeHandle:
		return nil, fmt.Errorf("claim %s got the volumeHandle of its source, so it is no copy", v.name)
	}
	return v, nil
}

func snapshotObject(kind, namespace, name string, fields map[string]any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: fields}
	object.SetGroupVersionKind(sweep.Snapshots.GroupVersion().WithKind(kind))
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// takeSnapshot waits until the snapshot can be restored, and returns the least size of a claim for that.
func (s *Storage) takeSnapshot(ctx context.Context, source *Volume) (restoreSize int64, err error) {
	s.cluster.Step("Take a snapshot.")
	class, err := s.snapshotClass(ctx, source)
	if err != nil {
		return 0, err
	}
	snapshot := snapshotObject("VolumeSnapshot", source.namespace, source.name, map[string]any{
		"spec": map[string]any{"volumeSnapshotClassName": class, "source": map[string]any{"persistentVolumeClaimName": source.name}},
	})
	if err := s.cluster.Create(ctx, snapshot); err != nil {
		return 0, err
	}
	if !s.cluster.Live() {
		return 0, s.cluster.WaitFor(ctx, snapshot, "{.status.readyToUse}", "true", s.cluster.Timeouts().Provision)
	}
	var status map[string]any
	var complaint string
	err = s.awaitOperation(ctx, Snapshot, snapshot, func(ctx context.Context) (begun, done bool, err error) {
		live, err := s.cluster.Dynamic.Resource(sweep.Snapshots).Namespace(source.namespace).Get(ctx, source.name, metav1.GetOptions{})
		if err != nil {
			return false, false, err
		}
		status, begun = live.Object["status"].(map[string]any)
		if complaint, _, _ = unstructured.NestedString(status, "error", "message"); finalRefusal.MatchString(complaint) {
			err = errors.New("the driver refuses it")
		}
		return begun, status["readyToUse"] == true, err
	})
	if err != nil && complaint != "" {
		return 0, fmt.Errorf("%w: %s", err, s.cluster.Redact(complaint))
	} else if err != nil {
		return 0, err
	}
	// A driver need not state the size.
	size, _ := resource.ParseQuantity(fmt.Sprint(status["restoreSize"]))
	return size.Value(), sweep.Of(s.cluster).AdoptSnapshots(ctx)
}

// snapshotClass names the class, and creates it first if it is the run's own. A script looks one up.
func (s *Storage) snapshotClass(ctx context.Context, source *Volume) (string, error) {
	if script := recipe.ScriptOf(s.cluster); script != nil {
		script.Note("It needs a VolumeSnapshotClass of the driver. If that has the deletionPolicy Retain, the snapshot's content is left for you to delete.")
		driver, err := s.cluster.Read(ctx, "DRIVER", &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: source.spec.Class}}, "{.provisioner}")
		ofDriver := script.Kubectl("", "get", "volumesnapshotclasses", "-o", `jsonpath={.items[?(@.driver=="`+driver+`")].metadata.name}`)
		return script.Variable("SNAPSHOT_CLASS", ofDriver+" | cut -d' ' -f1"), err
	}
	class := s.findings.SnapshotClass
	if !class.New {
		return class.Name, nil
	}
	return class.Name, s.native.volumes.once(ctx, "snapshot class "+class.Name, func(ctx context.Context) error {
		object := snapshotObject("VolumeSnapshotClass", "", class.Name, map[string]any{"driver": s.findings.Driver.Name, "deletionPolicy": "Delete"})
		err := unstructured.SetNestedStringMap(object.Object, s.options.Subject.SnapshotParameters, "parameters")
		return errors.Join(err, s.cluster.Create(ctx, object))
	})
}
