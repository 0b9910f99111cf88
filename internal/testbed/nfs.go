package testbed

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

// nfsNodes is found on demand, because it may mean booting a machine, which takes processor time even while it idles.
type nfsNodes struct {
	// first finds the server and the clients that there are. second boots a further emulated client.
	// Each does its work once, when it is first called.
	first  func() (cluster.NFSNodes, error)
	second func() (cluster.Node, error)
	// stop ends the search and the emulated workers, and returns when they have ended.
	stop func()
	// lost is set once an emulated worker has died.
	lost atomic.Pointer[cluster.BreakdownError]
}

// offerNFS readies the search. An interrupt does not end the workers: mounts must be removed before their node is.
func (k *Kind) offerNFS(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	k.nfs.first = sync.OnceValues(func() (cluster.NFSNodes, error) {
		if err := ctx.Err(); err != nil {
			return cluster.NFSNodes{}, err
		}
		nodes, err := k.findNFSNodes(ctx, &workers)
		if err == nil {
			// The results name the NFS driver only where it can come to run.
			k.record(func(e *results.Environment) { e.NFSDriver = k.images.nfsDriver() })
		}
		return nodes, err
	})
	k.nfs.second = sync.OnceValues(func() (cluster.Node, error) {
		if err := ctx.Err(); err != nil {
			return cluster.Node{}, err
		}
		k.options.Progress("booting a second emulated worker")
		return k.bootWorker(ctx, &workers, 1)
	})
	k.nfs.stop = func() {
		cancel()
		// A boot under way must end before the workers are waited for.
		_, _ = k.nfs.first()
		_, _ = k.nfs.second()
		workers.Wait()
	}
}

func (n *nfsNodes) wait(ctx context.Context, clients int) (cluster.NFSNodes, error) {
	var nodes cluster.NFSNodes
	found := make(chan error, 1)
	go func() {
		var err error
		if nodes, err = n.first(); err == nil && len(nodes.Clients) < clients && nodes.Clients[0].Emulated {
			var second cluster.Node
			second, err = n.second()
			nodes.Clients = []cluster.Node{nodes.Clients[0], second}
		}
		found <- err
	}()
	select {
	case err := <-found:
		if lost := n.lost.Load(); lost != nil && err == nil {
			return cluster.NFSNodes{}, *lost
		}
		return nodes, err
	case <-ctx.Done():
		return cluster.NFSNodes{}, context.Cause(ctx)
	}
}

func (k *Kind) findNFSNodes(ctx context.Context, group *sync.WaitGroup) (cluster.NFSNodes, error) {
	if !k.usesNFS() {
		return cluster.NFSNodes{}, cluster.UnavailableError("NFS is set up only in a run that selects a case labelled " + cases.LabelNFS)
	}
	native, obstacle := k.env.Cluster, k.kernel.NFSObstacle
	switch {
	case obstacle == "":
		return cluster.NFSNodes{Server: native.Node(), Clients: native.Nodes()}, nil
	case k.images.lab == nil:
		return cluster.NFSNodes{}, cluster.UnavailableError("the node cannot mount NFS: " + obstacle +
			"; run `modprobe nfs` on the engine's machine and use a rootful engine, or use --images local for an emulated node")
	case k.options.Emulation == EmulationOff:
		return cluster.NFSNodes{}, cluster.UnavailableError("the node cannot mount NFS: " + obstacle +
			"; run `modprobe nfs`, or leave out --emulated-node=off")
	}
	k.options.Progress("the node cannot mount NFS: " + obstacle + "; booting an emulated worker for the NFS cases")
	// A killed run on a kept cluster leaves its workers registered.
	if err := k.forgetWorkers(ctx); err != nil {
		return cluster.NFSNodes{}, err
	}
	worker, err := k.bootWorker(ctx, group, 0)
	if err != nil {
		return cluster.NFSNodes{}, fmt.Errorf("start the emulated node: %w", err)
	}
	k.options.Progress("the emulated worker has joined")
	nodes := cluster.NFSNodes{Server: native.Node(), Clients: []cluster.Node{worker}}
	if k.options.Emulation == EmulationWithServer {
		nodes.Server = worker
	}
	return nodes, nil
}

func (k *Kind) usesNFS() bool { return k.selects(cases.LabelNFS) || k.env.Storage.PrefersNFS() }

// CloseNFS removes NFS's clients and server, and only then the emulated workers. It may be called again.
func (k *Kind) CloseNFS(ctx context.Context) error {
	if !k.usesNFS() {
		k.nfs.stop()
		return nil
	}
	err := k.env.Storage.CloseNFS(ctx)
	k.nfs.stop()
	return errors.Join(err, k.forgetWorkers(ctx))
}
