package cluster

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
)

// On cgroup v2 each container, a pod's sandbox included, takes an inotify instance, and all nodes of a kind cluster share
// the kernel's limit. Under the usual one, an idle node with its host took 58. What two would leave is shared out here.
const (
	// UsualInotifyInstances is the kernel's default, which a run fits unless it is told of more.
	UsualInotifyInstances = 128
	// A share is room for so many containers of the cases' own pods, and so many CSI drivers of up to five containers.
	containersInShare, driversInShare = 18, 4
	// More would only queue for the processors.
	mostShares = 4
	// emulatedPodsAtOnce is as many as the emulated nodes start without slowing them all. Their kernels are their own.
	emulatedPodsAtOnce = 4
)

// capacity is how much a run has on its nodes at once.
type capacity struct {
	shares               int
	containers, emulated *semaphore.Weighted
}

func capacityUnder(inotifyInstances int) capacity {
	shares := min(max(inotifyInstances/UsualInotifyInstances, 1), mostShares)
	return capacity{shares, semaphore.NewWeighted(int64(shares * containersInShare)), semaphore.NewWeighted(emulatedPodsAtOnce)}
}

// FitInotifyLimit sizes the run by the limit of the nodes' kernel. No case may be running.
func (c *Cluster) FitInotifyLimit(instances int) { c.capacity = capacityUnder(instances) }

// DriversAtOnce bounds the CSI drivers that a suite has installed.
func (c *Cluster) DriversAtOnce() int { return c.capacity.shares * driversInShare }

// Reserve waits until there is room for the pod's containers. Call release once the pod has gone; it may be called again.
func (c *Cluster) Reserve(ctx context.Context, pod *corev1.Pod, node Node) (release func(), err error) {
	room, size := c.capacity.containers, int64(min(len(pod.Spec.Containers)+1, containersInShare))
	if node.Emulated {
		room, size = c.capacity.emulated, 1
	}
	if err := room.Acquire(ctx, size); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { room.Release(size) }), nil
}
