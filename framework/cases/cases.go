// Package cases is the contract between a suite and whatever runs it.
package cases

import (
	"context"
	"slices"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/storage"
)

// Labels that change how or when a case runs. Suites add labels of their own.
const (
	// LabelClaims marks a case that reproduces a published claim at its literal value.
	LabelClaims = "claims"
	// LabelNFS marks a case that cannot run without NFS.
	LabelNFS = "nfs"
	// LabelMultiNode marks a case that needs a second node.
	LabelMultiNode = "multi-node"
	// LabelDisruptive marks a case that restarts a kubelet, and so runs alone.
	LabelDisruptive = "disruptive"
	// LabelTimed marks a measurement, which runs alone and last.
	LabelTimed = results.LabelTimed
	// LabelClass marks a case about the driver under test.
	LabelClass = results.LabelClass
	// LabelLife marks a case that clones, snapshots or expands a volume of the driver under test.
	LabelLife = "life"
	// LabelSlow marks a case that runs only when a filter asks for it.
	LabelSlow = "slow"
)

// Info is what is known of a case without a cluster.
type Info struct {
	// ID is stable, lower case, and starts with the suite's name.
	ID string `json:"id"`
	// Summary is one sentence.
	Summary string   `json:"summary"`
	Labels  []string `json:"labels,omitempty"`
	Claims  []string `json:"claims,omitempty"`
	// Images are the roles that the case's pods, drivers and servers run. A run gets no others.
	Images []cluster.Role `json:"-"`
	// AnyDriver is true for a CSI case that runs on csi-driver-nfs where the run prefers it, and else on the lab driver.
	AnyDriver bool `json:"-"`
}

// Has reports whether the case carries the label.
func (i Info) Has(label string) bool { return slices.Contains(i.Labels, label) }

// Env is what a suite runs against.
type Env struct {
	Cluster *cluster.Cluster
	Storage *storage.Storage
	// Progress tells the user about a long step. It is safe for concurrent use.
	Progress func(message string)
}

// Suite is a table of cases and the means to run some of them.
type Suite interface {
	// Name is the first element of each of the suite's ids.
	Name() string
	Cases() []Info
	// Run starts only what the named cases need, and reports each as soon as it ends, from any goroutine.
	// It is called once for each stage that holds cases of the suite, and nothing else runs meanwhile.
	// An error stands for every case not yet reported. Run removes its pods before it returns.
	Run(ctx context.Context, env Env, ids []string, report func(Outcome)) error
}
