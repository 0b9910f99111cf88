package cluster

import (
	"cmp"
	"context"
	"time"

	"sigs.k8s.io/e2e-framework/klient/wait"
)

const (
	nativePatience   = 2 * time.Minute
	emulatedPatience = 6 * time.Minute
	// guestPatience allows for pulling an image, and for a cloud that makes and attaches a disk.
	guestPatience = 5 * time.Minute
	execPatience  = emulatedPatience
	// reportPatience bounds the reads that explain a failure, which outlive the failed wait's context.
	reportPatience = 10 * time.Second
	pollInterval   = 100 * time.Millisecond
)

// Timeouts bound the waits that depend on a storage driver. A zero value stands for the default.
type Timeouts struct {
	// PodStart includes attaching the pod's volumes, and detaching them from another node.
	PodStart, PodDelete     time.Duration
	Provision, VolumeDelete time.Duration
}

func (t Timeouts) or(usual time.Duration) Timeouts {
	return Timeouts{cmp.Or(t.PodStart, usual), cmp.Or(t.PodDelete, usual), cmp.Or(t.Provision, usual), cmp.Or(t.VolumeDelete, usual)}
}

// Timeouts has no zero value. They are those of a native node.
func (c *Cluster) Timeouts() Timeouts { return c.options.Timeouts }

// DeletePatience is how long a pod may take to leave the node.
func (n Node) DeletePatience() time.Duration {
	if n.options == nil {
		return n.Patience()
	}
	return n.options.Timeouts.PodDelete
}

// Patience is how long one ordinary step, such as starting a pod, may take on the node.
func (n Node) Patience() time.Duration {
	switch {
	case n.Emulated:
		return emulatedPatience
	case n.options != nil:
		return n.options.Timeouts.PodStart
	default:
		return nativePatience
	}
}

// Poll checks the condition at once, and then often, until it holds, fails or the time is over.
func Poll(ctx context.Context, patience time.Duration, condition func(context.Context) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return wait.For(condition, wait.WithContext(ctx), wait.WithTimeout(patience),
		wait.WithImmediate(), wait.WithInterval(pollInterval))
}
