package session

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/lab"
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
	if !s.plan.Has(cases.LabelNFS) {
		return cluster.NFSNodes{}, cluster.UnavailableError("NFS is set up only in a run that selects a case labelled " + cases.LabelNFS)
	}
	native := s.env.Cluster
	obstacle := s.nodes[0].NFSObstacle(ctx)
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
	worker, err := s.bootWorker(ctx, group)
	if err != nil {
		return cluster.NFSNodes{}, fmt.Errorf("start the emulated node: %w", err)
	}
	s.options.Progress("the emulated worker has joined")
	nodes := cluster.NFSNodes{Server: native.Node(), Clients: []cluster.Node{worker}}
	if s.options.Emulation == EmulationWithServer {
		nodes.Server = worker
	}
	return nodes, nil
}

func (s *session) workerName() string { return s.site.name + "-emulated" }

func (s *session) bootWorker(ctx context.Context, group *sync.WaitGroup) (cluster.Node, error) {
	machine, err := s.supply.lab.Machine(ctx, s.supply.pods)
	if err != nil {
		return cluster.Node{}, err
	}
	// A killed run on a kept cluster leaves its worker registered.
	if err := s.forgetWorker(ctx); err != nil {
		return cluster.Node{}, err
	}
	join, err := s.joinDetails(ctx)
	if err != nil {
		return cluster.Node{}, err
	}
	running, stopped := context.WithCancelCause(ctx)
	group.Go(func() {
		err := s.site.sandbox.RunWorker(ctx, machine, join, s.logDir())
		death := errors.Join(fmt.Errorf("the emulated node stopped; see logs/%s-console.log", join.NodeName), err)
		stopped(death)
		if ctx.Err() == nil {
			s.loseWorker(ctx, death)
		}
	})
	node, err := s.awaitNode(running, cluster.Node{Name: join.NodeName, Emulated: true})
	if err != nil && running.Err() != nil {
		err = context.Cause(running)
	}
	return node, err
}

// loseWorker ends the cases that ran on a worker that has died, and lets every wait for one of its pods to go succeed.
func (s *session) loseWorker(ctx context.Context, death error) {
	lost := cluster.BreakdownError{Cause: death.Error(), NFS: true}
	s.nfs.lost.Store(&lost)
	s.env.Cluster.Break(lost)
	if err := s.forgetWorker(ctx); err != nil && ctx.Err() == nil {
		s.options.Progress(err.Error())
	}
}

func (s *session) joinDetails(ctx context.Context) (lab.Join, error) {
	command, err := s.nodes[0].Output(ctx, nil, "kubeadm", "token", "create", "--print-join-command")
	if err != nil {
		return lab.Join{}, err
	}
	join := lab.Join{NodeName: s.workerName()}
	if _, err := fmt.Sscanf(command, "kubeadm join %s --token %s --discovery-token-ca-cert-hash %s", &join.Endpoint, &join.Token, &join.CAHash); err != nil {
		return lab.Join{}, fmt.Errorf("read kubeadm's join command: %w", err)
	}
	join.DNSSearch = strings.Join(*s.config.Networking.DNSSearch, "")
	join.ControlPlane, err = s.nodes[0].Address()
	return join, err
}

// forgetWorker removes a stopped worker from the API, with its pods, whose deletion no kubelet will confirm.
func (s *session) forgetWorker(ctx context.Context) error {
	live := s.env.Cluster
	if err := live.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.workerName()}}); err != nil {
		return err
	}
	pods, err := live.API.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + s.workerName()})
	if err != nil {
		return fmt.Errorf("list the emulated node's pods: %w", err)
	}
	for _, pod := range pods.Items {
		err := live.API.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete pod %s of the emulated node: %w", pod.Name, err)
		}
	}
	return nil
}

// closeNFS removes NFS's clients and server, and only then the emulated worker. It may be called again.
func (s *session) closeNFS(ctx context.Context) error {
	if s.visit != nil {
		return s.env.Storage.CloseNFS(ctx)
	}
	if !s.plan.Has(cases.LabelNFS) {
		s.nfs.stop()
		return nil
	}
	err := s.env.Storage.CloseNFS(ctx)
	s.nfs.stop()
	return errors.Join(err, s.forgetWorker(ctx))
}
