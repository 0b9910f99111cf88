// Package cluster runs pods on a live cluster and reads what the cluster says about them.
package cluster

import (
	"context"
	"fmt"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/e2e-framework/klient"
	"sigs.k8s.io/e2e-framework/klient/k8s/resources"
)

// RunLabel is on every object that a run creates. Its value is the run's id.
const RunLabel = "podproof.dev/run"

// UnavailableError says what the environment lacks and how to supply it. A case that meets one is not-run.
type UnavailableError string

func (e UnavailableError) Error() string { return string(e) }

// Options describe a cluster beyond what its API tells.
type Options struct {
	// RunID is a short DNS label, unique to the run.
	RunID string
	// Owned is true for a cluster that podproof created, whose CoreDNS and kubelets it may touch.
	Owned bool
	// Images holds each role's reference, and MissingImages the reason why a role has none.
	Images        map[Role]string
	MissingImages map[Role]string
	// NFSNodes waits until it is known which nodes can mount NFS.
	NFSNodes func(context.Context) (NFSNodes, error)
}

// Cluster is a connection to a live cluster. It is safe for concurrent use.
type Cluster struct {
	// API is the typed client, for watches, logs and other subresources.
	API kubernetes.Interface

	client  klient.Client
	options Options
	nodes   []Node
}

// Connect reads the cluster's native nodes, which must all have joined.
func Connect(ctx context.Context, config *rest.Config, options Options) (*Cluster, error) {
	config = rest.CopyConfig(config)
	// Hundreds of cases create their objects at once; the API server's own fairness limits suffice.
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	client, err := klient.New(config)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	c := &Cluster{API: api, client: client, options: options}
	if c.nodes, err = c.nativeNodes(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// RunID is a short DNS label, unique to the run.
func (c *Cluster) RunID() string { return c.options.RunID }

// Owned reports whether podproof created the cluster.
func (c *Cluster) Owned() bool { return c.options.Owned }

// Resources is the klient client. Never call its WithNamespace: that changes it for every caller.
func (c *Cluster) Resources() *resources.Resources { return c.client.Resources() }
