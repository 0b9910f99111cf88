// Package fsgroup holds the fsGroup cases, and runs them.
package fsgroup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/storage"
)

const name = "fsgroup"

type suite struct {
	experiments []experiment
	unbatched   bool
}

// New returns the suite. Cases whose pods would be alike share one, with a volume each.
func New() cases.Suite { return &suite{experiments: catalogue()} }

// Unbatched returns the same cases, run in series with one pod for each step. It is the baseline for benchmarks.
func Unbatched() cases.Suite { return &suite{experiments: catalogue(), unbatched: true} }

// Builtin returns the cases whose volumes the kubelet makes. They need no driver, and nothing of a node.
func Builtin() cases.Suite {
	return &suite{experiments: slices.DeleteFunc(catalogue(), func(e experiment) bool { return e.Volume.Storage != nil || e.disruptive() })}
}

// ForDriver returns the cases for a driver under test, which the Storage that they run on must have as its Subject.
func ForDriver(subject *storage.Subject) cases.Suite {
	return &suite{experiments: vendorCases(subject)}
}

func (*suite) Name() string { return name }

func (s *suite) Cases() []cases.Info {
	infos := make([]cases.Info, len(s.experiments))
	for i := range s.experiments {
		infos[i] = s.experiments[i].info()
	}
	return infos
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
	if len(trials) > 0 && trials[0].Vendor != nil {
		return r.runOnDriver(ctx, trials)
	}
	r.serial = s.unbatched || slices.ContainsFunc(trials, func(t *trial) bool { return t.disruptive() })
	for _, wave := range waves(trials) {
		size := len(wave)
		if s.unbatched {
			size = 1
		}
		for batch := range slices.Chunk(wave, size) {
			r.run(ctx, batch)
		}
		if ctx.Err() != nil {
			break
		}
		if err := env.Storage.RemoveDrivers(ctx); err != nil {
			return errors.Join(err, r.result(ctx))
		}
	}
	return r.result(ctx)
}

// waves splits the trials so that no part needs more CSI drivers than may be installed at once.
func waves(trials []*trial) [][]*trial {
	var drivers []storage.Driver
	split := [][]*trial{nil}
	for _, t := range trials {
		wave := 0
		if driver := t.Volume.spec().Driver; driver != (storage.Driver{}) {
			if !slices.Contains(drivers, driver) {
				drivers = append(drivers, driver)
			}
			wave = slices.Index(drivers, driver) / cluster.DriversAtOnce
		}
		if wave == len(split) {
			split = append(split, nil)
		}
		split[wave] = append(split[wave], t)
	}
	return slices.DeleteFunc(split, func(wave []*trial) bool { return len(wave) == 0 })
}
