package cluster

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/e2e-framework/klient/k8s"

	"github.com/podproof/podproof/framework/timeouts"
)

// Actions are what a case does to a cluster. A live cluster performs them, and package recipe prints them as kubectl
// commands, so the code that sets a case up and steps through it serves both. Printed, every action succeeds and has no output.
type Actions interface {
	// Step says what the next actions are for, Heading what their output shows, and Note what they need of a cluster.
	// They are for the reader of a script, and a live cluster ignores them.
	Step(sentence string)
	Heading(text string)
	Note(sentence string)

	// CreateNamespace creates a namespace of the run, ready for pods, and returns its name.
	// If the user prepared one, it returns that instead, and whatever goes there must be named by Name.
	CreateNamespace(ctx context.Context, purpose string) (string, error)
	// Create creates the objects in order, each with the run's label. Update replaces them.
	Create(ctx context.Context, objects ...k8s.Object) error
	Update(ctx context.Context, objects ...k8s.Object) error
	// Patch applies a JSON merge patch in the cluster, and leaves the argument as it is.
	Patch(ctx context.Context, object k8s.Object, patch string) error
	// Delete asks for each object's deletion and does not wait. An object that is gone already is no error.
	Delete(ctx context.Context, objects ...k8s.Object) error
	// DeletePod deletes the pod and waits until it is gone, by which time its volumes are unmounted.
	DeletePod(ctx context.Context, pod *corev1.Pod, timeout time.Duration) error

	// Run runs a command that must succeed, and returns its standard output.
	Run(ctx context.Context, pod *corev1.Pod, command Command) (string, error)
	// Exec runs a command for which an exit code other than zero is an answer, not an error.
	Exec(ctx context.Context, pod *corev1.Pod, command Command) (Output, error)
	// Events returns the events of an object that was created or read from the cluster, oldest first.
	Events(ctx context.Context, object k8s.Object) ([]Event, error)
	// Read returns a field of the object as it is now, such as "{.spec.clusterIP}". A script keeps it in the shell
	// variable, and returns a word that stands for it in later objects and commands.
	Read(ctx context.Context, variable string, object k8s.Object, jsonPath string) (string, error)

	// WaitReady waits until every container of the pod is ready, and updates the pod in place.
	// It gives up early where the cause is final. Its error holds the pod's warning events.
	WaitReady(ctx context.Context, pod *corev1.Pod, timeout time.Duration) error
	// WaitFor waits until a field of the object has the value.
	WaitFor(ctx context.Context, object k8s.Object, jsonPath, value string, timeout time.Duration) error
	// Until is Poll for a condition that is made of actions. A script repeats their commands until all succeed.
	Until(ctx context.Context, timeout time.Duration, condition func(context.Context) (bool, error)) error
}

// live performs Actions.
type live struct{ *Cluster }

func (live) Step(string)    {}
func (live) Heading(string) {}
func (live) Note(string)    {}

func (live) Until(ctx context.Context, timeout time.Duration, condition func(context.Context) (bool, error)) error {
	return Poll(ctx, timeout, condition)
}

// Offline is a cluster that is never reached. Its API is nil, and so are its Actions until a script is put there.
func Offline(options Options, nodes ...Node) *Cluster {
	options.Timeouts = options.Timeouts.or(timeouts.ExistingClusterStep)
	options.NFSNodes = func(context.Context, int) (NFSNodes, error) { return NFSNodes{Server: nodes[0], Clients: nodes}, nil }
	for i := range nodes {
		nodes[i].options = &options
	}
	return &Cluster{options: options, nodes: nodes, capacity: capacityUnder(UsualInotifyInstances)}
}

// Live is false for an Offline cluster, of which nothing can be observed.
func (c *Cluster) Live() bool { return c.API != nil }

// Group is errgroup.WithContext for actions. A script gets them one after the other, so that it is always the same.
func (c *Cluster) Group(ctx context.Context) (*errgroup.Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	if !c.Live() {
		group.SetLimit(1)
	}
	return group, ctx
}
