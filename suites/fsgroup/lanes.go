package fsgroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/storage"
)

// A lane is a few of a vendor's trials that start in one pod, and whose volumes are removed together.
// The next lane starts as soon as one ends, so the run keeps to its limit on volumes and seldom stays below it.

// runInLanes takes the trials to their ends with at most this many volumes at once.
func (r *runner) runInLanes(ctx context.Context, trials []*trial, maxVolumes int) error {
	var (
		room    = semaphore.NewWeighted(int64(maxVolumes))
		working sync.WaitGroup
	)
	// A lane that cannot remove its volumes ends this, since the next would pass the limit. Those that have begun go on.
	starting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	run := func(lane []*trial) {
		r.run(ctx, lane)
		if err := r.release(ctx, lane); err != nil {
			stop(err)
		}
		for _, t := range lane {
			room.Release(t.volumes())
		}
	}

	// The others wait until the first has a volume, so that a driver that cannot provision or mount costs one timeout.
	first, works := trials[0], make(chan struct{})
	r.onMount = sync.OnceFunc(func() { close(works) })
	room.TryAcquire(first.volumes())
	working.Go(func() {
		defer r.onMount()
		run(trials[:1])
		if first.neverMounted() && len(trials) > 1 {
			stop(fmt.Errorf("not tried, since no pod got the volume of %s/%s", name, first.ID))
		}
	})
	<-works

	for waiting := inLaneOrder(trials[1:]); len(waiting) > 0 && room.Acquire(starting, waiting[0].volumes()) == nil && starting.Err() == nil; {
		size := 1
		for size < min(len(waiting), r.volumesPerPod) && waiting[size].podKey(0) == waiting[0].podKey(0) && room.TryAcquire(waiting[size].volumes()) {
			size++
		}
		lane := waiting[:size]
		working.Go(func() { run(lane) })
		waiting = waiting[size:]
	}
	working.Wait()
	return context.Cause(starting)
}

// inLaneOrder puts those with the most steps first, so that none is left to run alone, and those that can share pods side by side.
func inLaneOrder(trials []*trial) []*trial {
	var ordered []*trial
	for _, startAlike := range alike(trials, 0) {
		ordered = append(ordered, slices.Concat(lists.GroupBy(startAlike, func(t *trial) string { return t.podKey(len(t.Steps) - 1) })...)...)
	}
	slices.SortStableFunc(ordered, func(a, b *trial) int { return cmp.Compare(b.remaining, a.remaining) })
	return ordered
}

// release removes the lane's volumes, and waits until the driver has deleted them.
func (r *runner) release(ctx context.Context, lane []*trial) error {
	r.mu.Lock()
	leftovers := r.leftovers
	r.mu.Unlock()
	// A pod that is left holds its volume. The teardown tries again.
	if err := errors.Join(context.Cause(ctx), leftovers); err != nil {
		return err
	}
	own := r.Storage.Sweep(r.Progress)
	// Kubernetes names an ephemeral volume's claim after its pod and then its volume.
	own.Only = func(claim string) bool {
		return slices.ContainsFunc(lane, func(t *trial) bool {
			return t.name != "" && strings.HasSuffix(claim, t.name) || slices.Contains(t.copies, claim)
		})
	}
	if !slices.ContainsFunc(lane, func(t *trial) bool { return slices.Contains(t.operations(), storage.Snapshot) }) {
		own.Dynamic = nil
	}
	return own.RemoveVolumes(ctx)
}
