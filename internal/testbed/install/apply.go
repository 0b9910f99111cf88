package install

import (
	"cmp"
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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/e2e-framework/klient/k8s"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/timeouts"
)

const pollInterval = 500 * time.Millisecond

// Apply creates or updates the objects, and waits until their pods are ready and their CSI drivers registered.
// They do not carry the run's label, so a kept cluster keeps the driver.
func (d *Driver) Apply(ctx context.Context, c *cluster.Cluster) error {
	if err := d.checkKinds(c.Resources().GetControllerRuntimeClient().RESTMapper()); err != nil {
		return err
	}
	first := func(object *unstructured.Unstructured) int {
		return -slices.Index([]string{"ServiceAccount", "CustomResourceDefinition", "Namespace"}, object.GetKind())
	}
	for _, object := range slices.SortedStableFunc(slices.Values(d.objects), func(a, b *unstructured.Unstructured) int { return first(a) - first(b) }) {
		if err := apply(ctx, c, object); err != nil {
			return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	if err := d.awaitReady(ctx, c); err != nil {
		return err
	}
	return d.awaitRegistration(ctx, c)
}

// checkKinds refuses an object whose kind neither the cluster nor one of the manifests defines.
func (d *Driver) checkKinds(served meta.RESTMapper) error {
	defined := map[schema.GroupKind]bool{}
	for _, object := range d.objects {
		if object.GetKind() == "CustomResourceDefinition" {
			group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(object.Object, "spec", "names", "kind")
			defined[schema.GroupKind{Group: group, Kind: kind}] = true
		}
	}
	var failures []error
	for _, object := range d.objects {
		kind := object.GroupVersionKind()
		if defined[kind.GroupKind()] {
			continue
		}
		if _, err := served.RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) {
			failures = append(failures, fmt.Errorf("the cluster does not know %s in %s, the kind of %s; give its CustomResourceDefinition in another --install, or leave the object out",
				kind.Kind, kind.GroupVersion(), object.GetName()))
		}
	}
	return errors.Join(failures...)
}

// inCluster is a copy of the object to decode answers into. The client ignores the namespace of a kind that has none.
func inCluster(object *unstructured.Unstructured) *unstructured.Unstructured {
	live := object.DeepCopy()
	live.SetNamespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault))
	return live
}

func apply(ctx context.Context, c *cluster.Cluster, object *unstructured.Unstructured) error {
	manifest, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	// The last attempt's error says more than a timeout would.
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, timeouts.DriverApply, true, func(context.Context) (bool, error) {
		err = c.Resources().Patch(ctx, inCluster(object), k8s.Patch{PatchType: types.ApplyPatchType, Data: manifest},
			func(options *metav1.PatchOptions) { options.FieldManager, options.Force = "podproof", new(true) })
		return err == nil || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err), nil
	})
	return err
}

func (d *Driver) awaitReady(ctx context.Context, c *cluster.Cluster) error {
	waiting := slices.DeleteFunc(slices.Clone(d.objects), func(object *unstructured.Unstructured) bool {
		return !slices.Contains([]string{"Pod", "Deployment", "StatefulSet", "DaemonSet"}, object.GetKind())
	})
	var troubles []string
	err := wait.PollUntilContextTimeout(ctx, pollInterval, timeouts.DriverReady, true, func(context.Context) (bool, error) {
		for ; len(waiting) > 0; waiting = waiting[1:] {
			live := inCluster(waiting[0])
			namespace := live.GetNamespace()
			if err := c.Resources().Get(ctx, live.GetName(), namespace, live); err != nil {
				return false, err
			}
			if !ready(live) {
				var err error
				troubles, err = podTroubles(ctx, c, namespace)
				return false, err
			}
		}
		return true, nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		err = errors.New(strings.Join(append([]string{"still not ready after " + timeouts.DriverReady.String()}, troubles...), "\n  "))
	}
	if err != nil && len(waiting) > 0 {
		return fmt.Errorf("wait for %s %s: %w", waiting[0].GetKind(), waiting[0].GetName(), err)
	}
	return err
}

// ready is content with one replica, since a controller's others often want more nodes than kind has.
func ready(live *unstructured.Unstructured) bool {
	number := func(path ...string) int64 {
		value, _, _ := unstructured.NestedInt64(live.Object, path...)
		return value
	}
	observed := number("status", "observedGeneration") >= live.GetGeneration()
	switch live.GetKind() {
	case "Pod":
		phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
		return phase == string(corev1.PodRunning) || phase == string(corev1.PodSucceeded)
	case "DaemonSet":
		desired := number("status", "desiredNumberScheduled")
		return observed && number("status", "numberReady") == desired && number("status", "updatedNumberScheduled") == desired
	default:
		// On a kept cluster, the replicas that are ready may be those of the last install.
		old := number("status", "replicas") - number("status", "updatedReplicas")
		return observed && number("status", "readyReplicas")-old >= min(1, number("spec", "replicas"))
	}
}

// podTroubles says why containers of the namespace wait. An image that cannot be had is an error.
func podTroubles(ctx context.Context, c *cluster.Cluster, namespace string) ([]string, error) {
	pods, err := c.API.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var troubles []string
	for i := range pods.Items {
		pod := &pods.Items[i]
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			switch waiting := status.State.Waiting; {
			case waiting == nil:
			case slices.Contains([]string{"ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, waiting.Reason):
				return nil, fmt.Errorf("pod %s cannot get the image %s; supply it with --load-image ARCHIVE", pod.Name, status.Image)
			default:
				troubles = append(troubles, fmt.Sprintf("pod %s, container %s: %s %s", pod.Name, status.Name, waiting.Reason, c.Redact(waiting.Message)))
			}
		}
	}
	return troubles, nil
}

// awaitRegistration gives each driver time to reach every node, if a DaemonSet takes it there, or else one.
// A driver that has reached none is for the examination of its class to report.
func (d *Driver) awaitRegistration(ctx context.Context, c *cluster.Cluster) error {
	wanted := 1
	if len(d.named("DaemonSet")) > 0 {
		wanted = len(c.Nodes())
	}
	err := wait.PollUntilContextTimeout(ctx, pollInterval, timeouts.DriverRegistration, true, func(context.Context) (bool, error) {
		nodes, err := c.API.StorageV1().CSINodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, fmt.Errorf("list the CSINodes: %w", err)
		}
		reached := map[string]int{}
		for i := range nodes.Items {
			for _, driver := range nodes.Items[i].Spec.Drivers {
				reached[driver.Name]++
			}
		}
		return !slices.ContainsFunc(d.named("CSIDriver"), func(name string) bool { return reached[name] < wanted }), nil
	})
	if wait.Interrupted(err) {
		return context.Cause(ctx)
	}
	return err
}
