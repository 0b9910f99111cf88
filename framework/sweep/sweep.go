// Package sweep removes what one run made from a cluster that stays, and nothing else.
// It goes by what the cluster shows, so it serves after a killed run as it does at the end of one.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podproof/podproof/framework/cluster"
)

const pollInterval, longWait = 250 * time.Millisecond, 5 * time.Second

// Run is one run's objects.
type Run struct {
	API kubernetes.Interface
	// Dynamic reaches snapshots. If it is nil, none is looked for.
	Dynamic dynamic.Interface
	ID      string
	// Namespace is the only one to look in. If it is empty, all are searched, and those of the run removed.
	Namespace string
	Timeouts  cluster.Timeouts
	// Kept names the pods and claims that are to stay. With them stays all that they may need, such as their namespace.
	Kept []string
	// Only, if set, limits RemoveVolumes to the claims that it picks by name, and their PVs.
	Only func(claim string) bool
	// Progress, if set, is told what a long wait is for.
	Progress func(message string)
}

// Of returns the run that uses the cluster.
func Of(c *cluster.Cluster) Run {
	return Run{API: c.API, Dynamic: c.Dynamic, ID: c.RunID(), Namespace: c.Namespace(), Timeouts: c.Timeouts()}
}

// Remove deletes everything of the run, and waits until all but its emptied namespaces are gone.
// It stops at a step that fails,
// since the later ones would take away what that step needs: a driver, or the lease by which `cleanup` finds the run.
func (r Run) Remove(ctx context.Context) error {
	clients := r.core("pods")
	clients.only = mountsStorage
	if err := r.remove(ctx, r.Timeouts.PodDelete, clients); err != nil {
		return err
	}
	if err := r.RemoveVolumes(ctx); err != nil || len(r.Kept) > 0 {
		return err
	}
	if err := r.deleteSnapshotClasses(ctx); err != nil {
		return err
	}
	kinds := []kind{r.core("pods"), r.core("services").ifAllowed(), r.core("configmaps").ifAllowed(), r.core("secrets").ifAllowed()}
	if err := r.remove(ctx, r.Timeouts.PodDelete, append(slices.Concat(kinds, r.clusterWide()), r.leases().ifAllowed())...); err != nil {
		return err
	}
	return r.discardNamespaces(ctx)
}

// discardNamespaces does not wait: Kubernetes lets five seconds pass before it removes even an empty namespace.
func (r Run) discardNamespaces(ctx context.Context) error {
	if r.Namespace != "" {
		return nil
	}
	_, err := r.deleteAll(ctx, r.core("namespaces"))
	return err
}

// Discard asks for the deletion of the run's namespaces and cluster-wide objects, and waits for none.
// It is for a cluster of podproof's own, once nothing is mounted.
func (r Run) Discard(ctx context.Context) error {
	if len(r.Kept) > 0 {
		return nil
	}
	failures := []error{r.discardNamespaces(ctx)}
	for _, k := range append(r.clusterWide(), r.persistentVolumes()) {
		_, err := r.deleteAll(ctx, k)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (r Run) clusterWide() []kind {
	storage, rbac := r.API.StorageV1().RESTClient(), r.API.RbacV1().RESTClient()
	return []kind{
		{api: storage, resource: "storageclasses", optional: true},
		{api: storage, resource: "csidrivers", optional: true},
		{api: rbac, resource: "clusterrolebindings", optional: true},
		{api: rbac, resource: "clusterroles", optional: true},
	}
}

func (r Run) core(resource string) kind {
	return kind{api: r.API.CoreV1().RESTClient(), resource: resource, namespace: r.Namespace}
}

func (r Run) persistentVolumes() kind {
	return kind{api: r.API.CoreV1().RESTClient(), resource: "persistentvolumes"}
}

func (r Run) leases() kind {
	return kind{api: r.API.CoordinationV1().RESTClient(), resource: "leases", namespace: r.Namespace}
}

// mountsStorage tells the pods that must go while their driver or server still runs.
func mountsStorage(object metav1.Object) bool {
	pod, ok := object.(*corev1.Pod)
	return ok && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil || v.CSI != nil || v.NFS != nil
	})
}

func (r Run) selector() string { return cluster.RunLabel + "=" + r.ID }

// remove deletes the run's objects one kind after another, and gives each kind the timeout to go.
func (r Run) remove(ctx context.Context, timeout time.Duration, kinds ...kind) error {
	for _, k := range kinds {
		if err := r.awaitGone(ctx, timeout, k.resource, func() ([]string, error) { return r.deleteAll(ctx, k) }); err != nil {
			return err
		}
	}
	return nil
}

// whyStuck is the usual cause for each resource that does not go.
var whyStuck = map[string]string{
	"pods":                   cluster.StuckPodHint,
	"persistentvolumeclaims": "a claim stays while a pod uses it, or a snapshot is being taken of it",
	"snapshots":              "the driver's snapshotter has to delete one, and `kubectl describe volumesnapshotcontents` may say why it does not",
	"persistentvolumes":      "the driver has to delete a volume, and `kubectl describe pv` may say why it does not",
}

// awaitGone waits until remaining names nothing.
func (r Run) awaitGone(ctx context.Context, timeout time.Duration, resource string, remaining func() ([]string, error)) error {
	var left []string
	describe := func() string {
		return strings.TrimSuffix(fmt.Sprintf("these %s to go: %s; %s", resource, strings.Join(left, ", "), whyStuck[resource]), "; ")
	}
	began, said := time.Now(), r.Progress == nil
	err := wait.PollUntilContextTimeout(ctx, pollInterval, timeout, true, func(context.Context) (_ bool, err error) {
		if left, err = remaining(); len(left) > 0 && !said && time.Since(began) > longWait {
			r.Progress(fmt.Sprintf("waiting up to %s for %s", timeout, describe()))
			said = true
		}
		return len(left) == 0, err
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("waited %s for %s", time.Since(began).Round(time.Second), describe())
	}
	return err
}

// deleteAll asks for the deletion of the run's objects of one kind, and names those that were still there.
func (r Run) deleteAll(ctx context.Context, k kind) (names []string, err error) {
	objects, err := k.list(ctx, r.selector())
	for _, object := range objects {
		if slices.Contains(r.Kept, object.GetName()) {
			continue
		}
		names = append(names, object.GetName())
		if object.GetDeletionTimestamp() == nil {
			err = errors.Join(err, k.delete(ctx, object))
		}
	}
	return names, err
}

// kind is one type of object.
type kind struct {
	api      rest.Interface
	resource string
	// namespace is empty for all namespaces, and for a cluster-wide kind.
	namespace string
	optional  bool
	// only, if set, says which objects count.
	only func(metav1.Object) bool
}

// ifAllowed passes over a kind that the account may not list. The preflight has then let it make none.
func (k kind) ifAllowed() kind {
	k.optional = true
	return k
}

func (k kind) list(ctx context.Context, selector string) (objects []metav1.Object, err error) {
	list, err := k.api.Get().UseProtobufAsDefault().Namespace(k.namespace).Resource(k.resource).Param("labelSelector", selector).Do(ctx).Get()
	if k.optional && apierrors.IsForbidden(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("list %s: %w", k.resource, err)
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		if object := item.(metav1.Object); k.only == nil || k.only(object) {
			objects = append(objects, object)
		}
		return nil
	})
	return objects, err
}

func (k kind) delete(ctx context.Context, object metav1.Object) error {
	request := k.api.Delete().NamespaceIfScoped(object.GetNamespace(), object.GetNamespace() != "").Resource(k.resource).Name(object.GetName())
	// The UID keeps this from deleting another object that has taken the name.
	err := request.Body(metav1.NewPreconditionDeleteOptions(string(object.GetUID()))).Do(ctx).Error()
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete %s/%s: %w", k.resource, object.GetName(), err)
	}
	return nil
}
