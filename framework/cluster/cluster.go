// Package cluster runs pods on a live cluster and reads what the cluster says about them.
package cluster

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/e2e-framework/klient"
	"sigs.k8s.io/e2e-framework/klient/k8s/resources"

	"github.com/podproof/podproof/framework/timeouts"
)

// RunLabel is on every object that a run creates. Its value is the run's id.
const RunLabel = "podproof.dev/run"

// Options describe a cluster beyond what its API tells.
type Options struct {
	// RunID is a short DNS label, unique to the run.
	RunID string
	// Owned is true for a cluster that podproof created, whose CoreDNS and kubelets it may touch.
	Owned bool
	// Images holds each role's reference, and MissingImages the reason why a role has none.
	Images        map[Role]string
	MissingImages map[Role]string
	// NFSNodes waits until it is known which nodes can mount NFS. It may add nodes, up to the number of clients wanted.
	NFSNodes func(ctx context.Context, clients int) (NFSNodes, error)
	Timeouts Timeouts

	// The rest is for a cluster that is not Owned.

	// Namespace, if set, is one that the user prepared. Every pod runs there, and none is created.
	Namespace string
	// NodeSelector and Tolerations choose the nodes that pods may run on.
	NodeSelector map[string]string
	Tolerations  []corev1.Toleration
	// PullSecret is given to every pod. One that names a namespace is copied from there into those that the run creates.
	PullSecret types.NamespacedName
	// Privileged allows pods that reach into their node: privileged ones, hostPath, and the node's namespaces.
	Privileged bool
}

// Someone else's API server gets no more requests a second than a controller would send.
const existingQPS, existingBurst = 50, 100

// Cluster is a connection to a live cluster, which is safe for concurrent use, or else Offline.
type Cluster struct {
	Actions
	// Secrets are kept out of the events and errors that the Cluster returns.
	Secrets
	// API is the typed client, for watches, logs and other subresources.
	API kubernetes.Interface
	// Dynamic is for custom resources, such as snapshots.
	Dynamic dynamic.Interface

	client  klient.Client
	options Options
	nodes   []Node
	// room is what the quotas of a prepared namespace had left when the run began.
	room     corev1.ResourceList
	capacity capacity

	mu     sync.Mutex
	guards []guard
}

// Connect reads the cluster's native nodes, which must all have joined.
func Connect(ctx context.Context, config *rest.Config, options Options) (*Cluster, error) {
	config = rest.CopyConfig(config)
	// Hundreds of cases create their objects at once; the API server's own fairness limits suffice.
	config.QPS = -1
	if !options.Owned {
		config.QPS, config.Burst = existingQPS, existingBurst
		options.Timeouts = options.Timeouts.or(timeouts.ExistingClusterStep)
	}
	options.Timeouts = options.Timeouts.or(timeouts.Step)
	config.WarningHandler = rest.NoWarnings{}
	c := &Cluster{options: options, capacity: capacityUnder(UsualInotifyInstances)}
	c.Actions = live{c}
	err := c.dial(config)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	c.hide(config.BearerToken, config.Password)
	if c.nodes, err = c.ReadNodes(ctx); err != nil {
		return nil, err
	}
	if c.room, err = c.readRoom(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Cluster) dial(config *rest.Config) error {
	outages, err := newOutages(config, c.Break)
	if err != nil {
		return err
	}
	config.Wrap(outages.wrap)
	if c.client, err = klient.New(config); err != nil {
		return err
	}
	if c.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return err
	}
	c.API, err = kubernetes.NewForConfig(config)
	return err
}

// RunID is a short DNS label, unique to the run.
func (c *Cluster) RunID() string { return c.options.RunID }

// Owned reports whether podproof created the cluster.
func (c *Cluster) Owned() bool { return c.options.Owned }

// Namespace is the one that the user prepared, or empty if the run creates its own.
func (c *Cluster) Namespace() string { return c.options.Namespace }

// Privileged reports whether pods may reach into their node.
func (c *Cluster) Privileged() bool { return c.options.Owned || c.options.Privileged }

// Name gives a name that no object has unless the run made it.
func (c *Cluster) Name(suffix string) string { return "podproof-" + c.RunID() + "-" + suffix }

// Resources is the klient client. Never call its WithNamespace: that changes it for every caller.
func (c *Cluster) Resources() *resources.Resources { return c.client.Resources() }

// ServerVersion asks the API server for its version.
func (c *Cluster) ServerVersion() (*version.Version, error) {
	info, err := c.API.Discovery().ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("read the API server's version: %w", err)
	}
	return version.ParseGeneric(info.GitVersion)
}
