package fsgroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

// trial is one run of a case. One goroutine has it at a time.
type trial struct {
	*experiment
	report func(cases.Outcome)

	// name is that of the volume in a pod, and of its ConfigMap and Secret.
	name   string
	source corev1.VolumeSource
	nodes  []cluster.Node
	// stored is nil for a volume that the kubelet makes, and outside for a case with no symlink that leaves the volume.
	stored, outside *storage.Volume
	// copies names the claims that were made from the first, and size is what an expansion has asked for.
	copies []string
	size   *resource.Quantity
	// restricted pods meet that Pod Security level, and so are shared with no trial that needs root.
	restricted bool

	settings []setting
	views    []view
	// last is the whole volume as last listed, and nil if a pod has had it since.
	last ownership.Tree
	// unaccounted is the volume as it was before an operation, until a pod has been able to list all of it again.
	unaccounted ownership.Tree
	// writer is the pod that seeded a vendor's volume, if that one still runs.
	writer *batch
	// generation is the directory that held the content at the last look.
	generation string
	// wrote is true once a step has tried to write, and marked once one has.
	wrote, marked bool
	// patched is true if the API server took a change of policy as a patch.
	patched bool
	// inheritedPolicy is, for a throwaway volume, what another trial has just set on its driver.
	inheritedPolicy   storage.Policy
	details           results.Facts
	sentences, events []string

	began time.Time
	// remaining counts the steps, and the second looks through kept pods, that are still to come.
	remaining int
	err       error
	// wentWrong is known once the trial is reported.
	reported, wentWrong bool
}

func newTrial(e *experiment, report func(cases.Outcome)) *trial {
	t := &trial{experiment: e, report: report, settings: make([]setting, len(e.Steps)), details: results.Facts{}}
	for _, s := range e.Steps {
		t.remaining += either(s.Keep, 2, 1)
	}
	return t
}

// fail keeps the first error.
func (t *trial) fail(err error) { t.err = cmp.Or(t.err, err) }

func failAll(trials []*trial, err error) {
	for _, t := range trials {
		t.fail(err)
	}
}

// alive returns the trials that can go on.
func alive(trials []*trial) []*trial {
	return slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return t.err != nil || t.reported })
}

// settle reports the trials that have ended. What an interruption broke is left for the caller of Run to account for.
func settle(ctx context.Context, trials []*trial) {
	for _, t := range trials {
		ended := t.err == nil && t.remaining == 0 || t.err != nil && ctx.Err() == nil
		if ended && !t.reported {
			outcome := t.outcome()
			record := cases.Judge(t.info(), outcome)
			t.reported, t.wentWrong = true, record.WentWrong()
			t.report(outcome)
		}
	}
}

// neverMounted reports whether a vendor's trial broke before any pod had its volume.
func (t *trial) neverMounted() bool {
	_, lacking := errors.AsType[cluster.UnavailableError](t.vendorErr())
	_, moot := errors.AsType[cases.NotApplicableError](t.vendorErr())
	return t.err != nil && t.details[facts.DetailFileSystem] == "" && !lacking && !moot
}

func (t *trial) hasViewOf(at int) bool {
	return slices.ContainsFunc(t.views, func(v view) bool { return v.step == at })
}

// marker is the name of a file that proves, at each later mount, that this is the volume that the case seeded.
func (t *trial) marker() string {
	return fmt.Sprintf(".podproof-%08x", crc32.ChecksumIEEE([]byte(t.ID)))
}

// isNamedIn reports whether an event is about the trial's volume. The kubelet quotes the PV's name, or else the pod's for it.
func (t *trial) isNamedIn(event string) bool {
	return strings.Contains(event, strconv.Quote(t.name)) || t.stored != nil && t.stored.PV != nil && strings.Contains(event, strconv.Quote(t.stored.PV.Name))
}

func (t *trial) node(at int) cluster.Node { return t.nodes[t.Steps[at].node()] }
func (t *trial) mountPath() string        { return "/volumes/" + t.name }
func (t *trial) outsidePath() string      { return "/volumes/" + t.name + "-outside" }

// roots are the directories to list.
func (t *trial) roots() []string {
	return either(t.outside == nil, []string{t.mountPath()}, []string{t.mountPath(), t.outsidePath()})
}
