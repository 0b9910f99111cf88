package sweep

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podproof/podproof/framework/cluster"
)

// A run renews its lease often, and counts as killed if it is seen not to. No two clocks are ever compared.
const (
	renewPeriod = 2 * time.Second
	silence     = 5 * renewPeriod
)

// Hold shows that the run is alive, so that Killed does not list it. The renewals go on until alive ends.
func Hold(ctx, alive context.Context, c *cluster.Cluster, namespace string) error {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: c.Name("run")}}
	if err := c.Create(ctx, lease); err != nil {
		return err
	}
	go wait.UntilWithContext(alive, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, renewPeriod)
		defer cancel()
		patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
		// A renewal that fails is made up for by the next.
		_, _ = c.API.CoordinationV1().Leases(namespace).Patch(ctx, lease.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}, renewPeriod)
	return nil
}

// Killed returns the ids of the runs that have objects where r would look, and are not alive; and of those that are.
// It ignores r.ID.
func (r Run) Killed(ctx context.Context) (killed, alive []string, err error) {
	ids, err := r.traces(ctx)
	if err != nil || len(ids) == 0 {
		return nil, nil, err
	}
	first, err := r.renewals(ctx)
	if err != nil {
		return nil, nil, err
	}
	renewed := map[string]bool{}
	err = wait.PollUntilContextTimeout(ctx, renewPeriod/2, silence, false, func(context.Context) (bool, error) {
		now, err := r.renewals(ctx)
		for _, id := range ids {
			if now[id] != "" && now[id] != first[id] {
				renewed[id] = true
			}
		}
		return len(renewed) == len(ids), err
	})
	if ctx.Err() != nil || err != nil && !wait.Interrupted(err) {
		return nil, nil, fmt.Errorf("watch which runs are alive: %w", err)
	}
	return slices.DeleteFunc(ids, func(id string) bool { return renewed[id] }), slices.Sorted(maps.Keys(renewed)), nil
}

func (r Run) renewals(ctx context.Context) (map[string]string, error) {
	leases, err := r.leases().list(ctx, cluster.RunLabel)
	versions := map[string]string{}
	for _, lease := range leases {
		versions[lease.GetLabels()[cluster.RunLabel]] = lease.GetResourceVersion()
	}
	return versions, err
}

// traces returns the id of each run that has left something, sorted.
func (r Run) traces(ctx context.Context) ([]string, error) {
	kinds := []kind{r.leases(), r.core("pods"), r.core("persistentvolumeclaims")}
	if r.Namespace == "" {
		// A run that has just ended leaves its emptied namespaces for Kubernetes to remove.
		namespaces := r.core("namespaces")
		namespaces.only = func(namespace metav1.Object) bool { return namespace.GetDeletionTimestamp() == nil }
		kinds = append(kinds, namespaces, kind{api: r.API.StorageV1().RESTClient(), resource: "storageclasses", optional: true})
	}
	var ids []string
	for _, k := range kinds {
		objects, err := k.list(ctx, cluster.RunLabel)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			ids = append(ids, object.GetLabels()[cluster.RunLabel])
		}
	}
	pvs, err := r.persistentVolumes().list(ctx, "")
	for _, object := range pvs {
		if pv := object.(*corev1.PersistentVolume); madeByRun(pv) {
			ids = append(ids, runOf(pv, r.Namespace))
		}
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" }), err
}
