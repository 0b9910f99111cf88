// Package fsgroup holds the fsGroup cases, and runs them.
package fsgroup

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/podproof/podproof/framework/cases"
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
func Unbatched() cases.Suite {
	experiments := catalogue()
	for i, e := range experiments {
		// A benchmark runs both suites on one cluster, and must not find a driver whose policy the other has changed.
		if key := e.Volume.spec().Driver.Private; key != "" {
			experiments[i].Volume = e.Volume.private(key + ", unbatched")
		}
	}
	return &suite{experiments: experiments, unbatched: true}
}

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
		at := slices.IndexFunc(s.experiments, func(e experiment) bool { return name+"/"+e.ID == id })
		if at < 0 {
			return fmt.Errorf("the %s suite has no case %q", name, id)
		}
		trials[i] = newTrial(&s.experiments[at], report)
	}
	r, err := newRunner(ctx, env, fmt.Sprintf("%s-%d", name, stages.Add(1)))
	if err != nil {
		return err
	}
	if len(trials) > 0 && trials[0].Vendor != nil {
		return r.runOnDriver(ctx, trials)
	}
	r.serial = s.unbatched || slices.ContainsFunc(trials, func(t *trial) bool { return t.disruptive() })
	batches := [][]*trial{trials}
	if s.unbatched {
		batches = slices.Collect(slices.Chunk(trials, 1))
	}
	for _, batch := range batches {
		r.run(ctx, batch)
	}
	return r.result(ctx)
}
