package cluster

import (
	"context"
	"time"

	"sigs.k8s.io/e2e-framework/klient/wait"
)

const (
	nativePatience   = 2 * time.Minute
	emulatedPatience = 6 * time.Minute
	// reportPatience bounds the reads that explain a failure, which outlive the failed wait's context.
	reportPatience = 10 * time.Second
	pollInterval   = 100 * time.Millisecond
)

// Patience is how long one ordinary step, such as starting a pod, may take on the node.
func (n Node) Patience() time.Duration {
	if n.Emulated {
		return emulatedPatience
	}
	return nativePatience
}

// Poll checks the condition at once, and then often, until it holds, fails or the time is over.
func Poll(ctx context.Context, patience time.Duration, condition func(context.Context) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return wait.For(condition, wait.WithContext(ctx), wait.WithTimeout(patience),
		wait.WithImmediate(), wait.WithInterval(pollInterval))
}
