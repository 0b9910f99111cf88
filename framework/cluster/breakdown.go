package cluster

import (
	"context"
	"sync"
)

// BreakdownError is the failure of something that cases stand on: the API server, a node, a driver or the NFS server.
// What they observe from then on says nothing of a rule.
type BreakdownError struct {
	Cause string
	// NFS is true if only the cases that mount NFS stand on it.
	NFS bool
}

func (e BreakdownError) Error() string { return e.Cause }

type guard struct {
	nfs bool
	end context.CancelCauseFunc
}

type guards struct {
	mu  sync.Mutex
	all map[*guard]bool
}

// Guard returns a context that a breakdown ends, with the BreakdownError as its cause. nfs says whether the work mounts NFS.
func (c *Cluster) Guard(ctx context.Context, nfs bool) (guarded context.Context, release func()) {
	ctx, end := context.WithCancelCause(ctx)
	g := &guard{nfs: nfs, end: end}
	c.guards.mu.Lock()
	defer c.guards.mu.Unlock()
	if c.guards.all == nil {
		c.guards.all = map[*guard]bool{}
	}
	c.guards.all[g] = true
	return ctx, func() {
		end(nil)
		c.guards.mu.Lock()
		defer c.guards.mu.Unlock()
		delete(c.guards.all, g)
	}
}

// Break ends the guarded work that is under way and stands on what broke. Later work is left to find out for itself,
// since a server or a driver comes back.
func (c *Cluster) Break(breakdown BreakdownError) {
	c.guards.mu.Lock()
	defer c.guards.mu.Unlock()
	for g := range c.guards.all {
		if g.nfs || !breakdown.NFS {
			g.end(breakdown)
		}
	}
}
