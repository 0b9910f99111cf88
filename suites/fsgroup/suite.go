// Package fsgroup holds the fsGroup cases, and runs them.
//
// A case is an entry in a cases_*.go table, of the types in case.go. runner.go puts cases that are alike into one pod,
// batch.go takes that pod through a step, predict.go follows the same steps by the rules, and judge.go sets the two side by side.
package fsgroup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/storage"
)

const name = "fsgroup"

type suite struct {
	experiments []experiment
	unbatched   bool
	// subject is set in the suite of a driver under test.
	subject *storage.Subject
}

// New returns the suite. Cases whose pods would be alike share one, with a volume each.
func New() cases.Suite { return &suite{experiments: catalogue()} }

// Unbatched returns the same cases, run in series with one pod for each step. It is the baseline for benchmarks.
func Unbatched() cases.Suite { return &suite{experiments: catalogue(), unbatched: true} }

// Builtin returns the cases whose volumes the kubelet makes. They need no driver, no signer, and nothing of a node.
func Builtin() cases.Suite {
	return &suite{experiments: slices.DeleteFunc(catalogue(), func(e experiment) bool {
		return e.Volume.isStored() || e.Volume.needsSigner() || e.disruptive()
	})}
}

// ForDriver returns the cases for a driver under test, which the Storage that they run on must have as its Subject.
func ForDriver(subject *storage.Subject) cases.Suite {
	return &suite{experiments: vendorCases(subject), subject: subject}
}

func (*suite) Name() string { return name }

func (s *suite) Cases() []cases.Info {
	return lists.Map(s.experiments, func(e experiment) cases.Info { return e.info() })
}

func (s *suite) experiment(id string) (*experiment, error) {
	at := slices.IndexFunc(s.experiments, func(e experiment) bool { return name+"/"+e.ID == id })
	if at < 0 {
		return nil, fmt.Errorf("the %s suite has no case %q", name, id)
	}
	return &s.experiments[at], nil
}

// stages gives each call of Run a namespace of its own.
var stages atomic.Int64

func (s *suite) Run(ctx context.Context, env cases.Env, ids []string, report func(cases.Outcome)) error {
	trials := make([]*trial, len(ids))
	for i, id := range ids {
		e, err := s.experiment(id)
		if err != nil {
			return err
		}
		trials[i] = newTrial(e.on(env.Storage), report)
	}
	r, err := newRunner(ctx, env, fmt.Sprintf("%s-%d", name, stages.Add(1)))
	if err != nil {
		return err
	}
	r.serial = s.unbatched || slices.ContainsFunc(trials, (*trial).disruptive)
	if len(trials) > 0 && trials[0].Vendor != nil {
		found, err := env.Storage.Examine(ctx)
		if err != nil {
			return err
		}
		if trials = possible(ctx, trials, found); len(trials) == 0 {
			return context.Cause(ctx)
		}
		r.volumesPerPod = found.VolumesPerPod
		return r.runInLanes(ctx, trials, found.MaxVolumes-found.MaxKept)
	}
	for _, wave := range driverWaves(trials, env.Cluster.DriversAtOnce()) {
		for together := range slices.Chunk(wave, either(s.unbatched, 1, len(wave))) {
			r.run(ctx, together)
		}
		if ctx.Err() != nil {
			break
		}
		if err := env.Storage.RemoveDrivers(ctx); err != nil {
			return errors.Join(err, context.Cause(ctx), r.leftovers)
		}
	}
	return errors.Join(context.Cause(ctx), r.leftovers)
}

// driverWaves splits the trials so that no part needs more CSI drivers than may be installed at once.
func driverWaves(trials []*trial, atOnce int) [][]*trial {
	var drivers []driver
	return lists.GroupBy(trials, func(t *trial) int {
		if d := t.Volume.Driver; d != (driver{}) && !slices.Contains(drivers, d) {
			drivers = append(drivers, d)
		}
		return max(0, slices.Index(drivers, t.Volume.Driver)) / atOnce
	})
}
