package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/e2e-framework/klient/k8s"

	"github.com/podproof/podproof/framework/cluster"
)

var errClosed = errors.New("the run's storage has been removed")

// layer is a set of parts that are installed on demand, and of their objects, which are removed together.
type layer struct {
	cluster *cluster.Cluster
	// working counts the installations, and what they leave running until the layer stops.
	working sync.WaitGroup

	mu sync.Mutex
	// lifetime ends when the layer stops.
	lifetime context.Context
	end      context.CancelFunc
	parts    map[string]*part
	objects  []k8s.Object
}

type part struct {
	done chan struct{}
	err  error
}

// open lets parts be installed anew, until the layer stops or ctx ends.
func (l *layer) open(ctx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lifetime, l.end = context.WithCancel(ctx)
	l.parts = map[string]*part{}
}

// once installs the part with this key if nobody has, and waits for it. The installation belongs to the layer:
// a caller that gives up does not fail the others. Its context ends when the layer stops, and not before.
func (l *layer) once(ctx context.Context, key string, install func(context.Context) error) error {
	l.mu.Lock()
	lifetime, p := l.lifetime, l.parts[key]
	if lifetime.Err() != nil {
		l.mu.Unlock()
		return errClosed
	}
	if p == nil {
		p = &part{done: make(chan struct{})}
		l.parts[key] = p
		l.working.Go(func() {
			defer close(p.done)
			p.err = install(lifetime)
		})
	}
	l.mu.Unlock()
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return fmt.Errorf("wait for %s: %w", key, context.Cause(ctx))
	}
}

// stop ends the installations under way and refuses new ones.
func (l *layer) stop() {
	l.mu.Lock()
	l.end()
	l.mu.Unlock()
	l.working.Wait()
}

// create records the objects first, because a request that is cancelled may still have created one.
func (l *layer) create(ctx context.Context, objects ...k8s.Object) error {
	l.record(objects...)
	return l.cluster.Create(ctx, objects...)
}

func (l *layer) record(objects ...k8s.Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, object := range objects {
		l.objects = append(l.objects, cluster.Copy(object))
	}
}

func (l *layer) recorded() []k8s.Object {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.objects)
}

// startPod runs the pod on the node, whatever its taints, and waits until it is ready.
func (l *layer) startPod(ctx context.Context, pod *corev1.Pod, node cluster.Node) error {
	pod.Spec.NodeName, pod.Spec.NodeSelector = node.Name, nil
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	if node.Emulated {
		// Its timeout must not run while it waits for the processors.
		release, err := l.cluster.Reserve(ctx, pod, node)
		if err != nil {
			return err
		}
		defer release()
	}
	l.record(pod)
	return l.cluster.StartPod(ctx, pod, node.Timeout())
}

// keepAlive reports a breakdown each time that the first container of a ready pod ends, until ctx does.
// A pod that was deleted is made again: without their server and driver, its clients could never unmount.
func (l *layer) keepAlive(ctx context.Context, pod *corev1.Pod, what string, nfs bool) {
	pod = pod.DeepCopy()
	l.working.Go(func() {
		for l.cluster.Live() {
			how, gone := l.cluster.AwaitCrash(ctx, pod)
			if ctx.Err() != nil {
				return
			}
			l.cluster.Break(cluster.BreakdownError{Cause: fmt.Sprintf("%s %s while the case ran", what, how), NFS: nfs})
			if !gone {
				continue
			}
			pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels}, Spec: pod.Spec}
			// If its node has gone, so have the mounts. After any other error, the teardown names the pods that will not go.
			_, err := l.cluster.API.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
			if err != nil || l.cluster.Create(ctx, pod) != nil {
				return
			}
		}
	})
}

// remove stops the layer and deletes its objects.
func (l *layer) remove(ctx context.Context) error {
	l.stop()
	if err := remove(ctx, l.cluster, l.recorded()); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.objects = nil
	return nil
}
