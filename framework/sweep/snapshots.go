package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/lists"
)

var snapshotAPI = schema.GroupVersion{Group: "snapshot.storage.k8s.io", Version: "v1"}

// The resources of the snapshot API, which a cluster need not have.
var (
	Snapshots        = snapshotAPI.WithResource("volumesnapshots")
	SnapshotContents = snapshotAPI.WithResource("volumesnapshotcontents")
	SnapshotClasses  = snapshotAPI.WithResource("volumesnapshotclasses")
)

// AdoptSnapshots labels the contents of the run's snapshots, and has each deleted with its snapshot, storage and all.
func (r Run) AdoptSnapshots(ctx context.Context) error {
	contents, err := r.snapshotContents(ctx)
	for _, content := range contents {
		deletes := !retained(content)
		if deletes && (content.GetLabels()[cluster.RunLabel] == r.ID || content.GetDeletionTimestamp() != nil) {
			continue
		}
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"labels":{%q:%q}},"spec":{"deletionPolicy":"Delete"}}`, content.GetUID(), cluster.RunLabel, r.ID)
		_, err := r.Dynamic.Resource(SnapshotContents).Patch(ctx, content.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
		// The label alone is not worth the right to patch every content.
		if err != nil && !apierrors.IsNotFound(err) && !deletes {
			return fmt.Errorf("have VolumeSnapshotContent %s deleted with its snapshot: %w", content.GetName(), err)
		}
	}
	return err
}

// snapshotContents returns those that the controller made for the run's snapshots, which are named after their claims.
// One that was made by hand names a snapshotHandle in place of a volume, and is someone else's whatever it points at.
func (r Run) snapshotContents(ctx context.Context) ([]unstructured.Unstructured, error) {
	all, err := r.listCustom(ctx, SnapshotContents, "", "")
	return slices.DeleteFunc(all, func(content unstructured.Unstructured) bool {
		namespace, name := text(content, "spec", "volumeSnapshotRef", "namespace"), text(content, "spec", "volumeSnapshotRef", "name")
		match := claimName.FindStringSubmatch(name)
		return match == nil || match[1] != r.ID || r.Namespace != "" && namespace != r.Namespace || !r.removes(name) ||
			text(content, "spec", "source", "volumeHandle") == ""
	}), err
}

// deleteSnapshots asks for the deletion of the run's snapshots, and names what is still there of them.
func (r Run) deleteSnapshots(ctx context.Context) ([]string, error) {
	if err := r.AdoptSnapshots(ctx); err != nil {
		return nil, err
	}
	snapshots, err := r.listCustom(ctx, Snapshots, r.Namespace, r.selector())
	if err != nil {
		return nil, err
	}
	if snapshots = slices.DeleteFunc(snapshots, func(snapshot unstructured.Unstructured) bool { return !r.removes(snapshot.GetName()) }); len(snapshots) > 0 {
		return r.deleteCustom(ctx, Snapshots, snapshots)
	}
	// A content outlives its snapshot if the controller still knew it as Retain. One that came too late to be adopted waits a round.
	contents, err := r.snapshotContents(ctx)
	if err != nil || slices.ContainsFunc(contents, retained) {
		return lists.Map(contents, func(c unstructured.Unstructured) string { return c.GetName() }), err
	}
	return r.deleteCustom(ctx, SnapshotContents, contents)
}

func (r Run) deleteSnapshotClasses(ctx context.Context) error {
	classes, err := r.listCustom(ctx, SnapshotClasses, "", r.selector())
	if err == nil {
		_, err = r.deleteCustom(ctx, SnapshotClasses, classes)
	}
	return err
}

// listCustom passes over a resource that the cluster lacks or that the account may not list. The run has then made none.
func (r Run) listCustom(ctx context.Context, resource schema.GroupVersionResource, namespace, selector string) ([]unstructured.Unstructured, error) {
	if r.Dynamic == nil {
		return nil, nil
	}
	list, err := r.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("list %s: %w", resource.Resource, err)
	}
	return list.Items, nil
}

func (r Run) deleteCustom(ctx context.Context, resource schema.GroupVersionResource, objects []unstructured.Unstructured) (names []string, failures error) {
	for _, object := range objects {
		if names = append(names, object.GetName()); object.GetDeletionTimestamp() != nil {
			continue
		}
		err := r.Dynamic.Resource(resource).Namespace(object.GetNamespace()).Delete(ctx, object.GetName(), *metav1.NewPreconditionDeleteOptions(string(object.GetUID())))
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			failures = errors.Join(failures, fmt.Errorf("delete %s/%s: %w", resource.Resource, object.GetName(), err))
		}
	}
	return names, failures
}

func retained(content unstructured.Unstructured) bool {
	return text(content, "spec", "deletionPolicy") != "Delete"
}

// text is empty for a field that is missing.
func text(object unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}
