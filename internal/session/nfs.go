package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
)

// nfsNodes is found in the background, because it may mean booting a machine.
type nfsNodes struct {
	known chan struct{}
	nodes cluster.NFSNodes
	err   error
	// stop ends the search and the emulated worker, and returns when they have ended.
	stop func()
	// lost is set once the emulated worker has died.
	lost atomic.Pointer[cluster.BreakdownError]
}

func newNFSNodes() *nfsNodes { return &nfsNodes{known: make(chan struct{}), stop: func() {}} }

func (n *nfsNodes) wait(ctx context.Context) (cluster.NFSNodes, error) {
	select {
	case <-n.known:
		if lost := n.lost.Load(); lost != nil && n.err == nil {
			return cluster.NFSNodes{}, *lost
		}
		return n.nodes, n.err
	case <-ctx.Done():
		return cluster.NFSNodes{}, context.Cause(ctx)
	}
}

// start runs find, which may leave goroutines in the group that last until its context ends.
// An interrupt does not end them: mounts must be removed before their node is.
func (n *nfsNodes) start(ctx context.Context, find func(context.Context, *sync.WaitGroup) (cluster.NFSNodes, error)) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var group sync.WaitGroup
	n.stop = func() {
		cancel()
		group.Wait()
	}
	group.Go(func() {
		defer close(n.known)
		n.nodes, n.err = find(ctx, &group)
	})
}

// findNFSNodes names the NFS driver in the results only where it can come to run.
func (s *session) findNFSNodes(ctx context.Context, group *sync.WaitGroup) (cluster.NFSNodes, error) {
	nodes, err := s.chooseNFSNodes(ctx, group)
	if err == nil {
		s.describe(func(e *results.Environment) { e.NFSDriver = s.supply.nfsDriver() })
	}
	return nodes, err
}

func (s *session) chooseNFSNodes(ctx context.Context, group *sync.WaitGroup) (cluster.NFSNodes, error) {
	if !s.usesNFS() {
		return cluster.NFSNodes{}, cluster.UnavailableError("NFS is set up only in a run that selects a case labelled " + cases.LabelNFS)
	}
	native, obstacle := s.env.Cluster, s.kernel.NFSObstacle
	switch {
	case obstacle == "":
		return cluster.NFSNodes{Server: native.Node(), Clients: native.Nodes()}, nil
	case s.supply.lab == nil:
		return cluster.NFSNodes{}, cluster.UnavailableError("the node cannot mount NFS: " + obstacle +
			"; run `modprobe nfs` on the engine's machine and use a rootful engine, or use --images local for an emulated node")
	case s.options.Emulation == EmulationOff:
		return cluster.NFSNodes{}, cluster.UnavailableError("the node cannot mount NFS: " + obstacle +
			"; run `modprobe nfs`, or leave out --emulated-node=off")
	}
	s.options.Progress("the node cannot mount NFS: " + obstacle + "; booting an emulated worker for the NFS cases")
	workers, err := s.bootWorkers(ctx, group)
	if err != nil {
		return cluster.NFSNodes{}, fmt.Errorf("start the emulated node: %w", err)
	}
	s.options.Progress("the emulated worker has joined")
	nodes := cluster.NFSNodes{Server: native.Node(), Clients: workers}
	if s.options.Emulation == EmulationWithServer {
		nodes.Server = workers[0]
	}
	return nodes, nil
}

func (s *session) usesNFS() bool { return s.plan.Has(cases.LabelNFS) || s.env.Storage.PrefersNFS() }

// closeNFS removes NFS's clients and server, and only then the emulated workers. It may be called again.
func (s *session) closeNFS(ctx context.Context) error {
	if s.visit != nil {
		return s.env.Storage.CloseNFS(ctx)
	}
	if !s.usesNFS() {
		s.nfs.stop()
		return nil
	}
	err := s.env.Storage.CloseNFS(ctx)
	s.nfs.stop()
	return errors.Join(err, s.forgetWorkers(ctx))
}
