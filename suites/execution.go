package suites

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
)

// stage is a group of cases that runs while no other does.
type stage int

const (
	stagePlain stage = iota
	stageDisruptive
	stageNFS
	stageTimedNFS
	stageTimed
	stageCount
)

func (s stage) String() string {
	return [...]string{"", ", disruptive", " on NFS", ", timed on NFS", ", timed"}[s]
}

func stageOf(info cases.Info) stage {
	switch {
	case info.Has(cases.LabelTimed) && info.Has(cases.LabelNFS):
		return stageTimedNFS
	case info.Has(cases.LabelTimed):
		return stageTimed
	case info.Has(cases.LabelDisruptive):
		return stageDisruptive
	case info.Has(cases.LabelNFS):
		return stageNFS
	default:
		return stagePlain
	}
}

const notReached = cluster.UnavailableError(results.NotReached)

// Execution runs a plan and holds what has come of it so far. It is safe for concurrent use.
type Execution struct {
	plan  *Plan
	ended map[string]chan struct{}

	mu       sync.Mutex
	outcomes map[string]cases.Outcome
	stages   []results.Stage
}

// NewExecution runs nothing yet.
func NewExecution(plan *Plan) *Execution {
	e := &Execution{plan: plan, ended: map[string]chan struct{}{}, outcomes: map[string]cases.Outcome{}}
	for _, entry := range plan.entries {
		e.ended[entry.ID] = make(chan struct{})
	}
	return e
}

// Run runs the stages in turn, and returns when every case has an outcome.
// It calls quiesce before the last stage, so that nothing left from NFS disturbs the native timings.
func (e *Execution) Run(ctx context.Context, env cases.Env, quiesce func(context.Context) error) {
	clients := e.plan.earlyNFSClients()
	for stage := range stageCount {
		if stage == stageDisruptive && clients > 0 && ctx.Err() == nil {
			// They may have to boot, and this stage leaves the processors idle. A case that needs them meets the error again.
			go func() { _, _ = env.Cluster.NFSNodes(ctx, clients) }()
		}
		for _, batch := range e.batches(stage) {
			if ctx.Err() != nil {
				break
			}
			if stage == stageTimed && batch[0].Has(cases.LabelClass) && e.driverFailed() {
				e.endAll(ctx, batch, cluster.UnavailableError("the ladder is climbed only on a driver that has failed no case"))
				continue
			}
			if stage == stageTimed {
				if err := quiesce(ctx); err != nil {
					e.endAll(ctx, batch, fmt.Errorf("quieten the cluster for timing: %w", err))
					continue
				}
			}
			e.runBatch(ctx, env, stage, batch)
		}
	}
	e.Abort(notReached)
}

// driverFailed reports whether the driver under test has shown that it could not hold a ladder's tree.
func (e *Execution) driverFailed() bool {
	return slices.ContainsFunc(e.Results().Cases, func(c results.Case) bool {
		return slices.Contains(c.Labels, cases.LabelClass) && (c.Verdict == results.Fail || c.Verdict == results.Error)
	})
}

// Abort ends every case that has no outcome yet with the error.
func (e *Execution) Abort(err error) {
	for _, entry := range e.plan.entries {
		e.end(cases.Outcome{ID: entry.ID, Err: err})
	}
}

// batches splits a stage's cases by suite.
func (e *Execution) batches(s stage) [][]entry {
	inStage := e.plan.only(func(info cases.Info) bool { return stageOf(info) == s })
	return lists.GroupBy(inStage.entries, func(next entry) string { return next.suite.Name() })
}

func (e *Execution) runBatch(ctx context.Context, env cases.Env, s stage, batch []entry) {
	suite, started := batch[0].suite, time.Now()
	name := suite.Name() + s.String()
	ids := lists.Map(batch, func(next entry) string { return next.ID })
	env.Progress(name + ": running " + inert.Count(len(ids), "case"))
	onNFS := slices.ContainsFunc(batch, func(next entry) bool {
		return next.Has(cases.LabelNFS) || next.AnyDriver && env.Storage.PrefersNFS()
	})
	guarded, release := env.Cluster.Guard(ctx, onNFS)
	defer release()
	err := suite.Run(guarded, env, ids, func(outcome cases.Outcome) {
		if broken := breakdown(guarded); broken != nil {
			outcome.Err, outcome.Timings = broken, nil
		} else if outcome.Err != nil && ctx.Err() != nil {
			outcome.Err = notReached
		}
		if outcome.Rule.Basis == results.CurrentBehaviour && outcome.Undocumented == nil && isVendors(env) {
			outcome.Undocumented = slices.Sorted(maps.Keys(outcome.Expected))
		}
		e.end(outcome)
	})
	if broken := breakdown(guarded); broken != nil {
		err = broken
	}
	if err != nil && ctx.Err() == nil {
		env.Progress(fmt.Sprintf("%s: %v", name, err))
	}
	if err == nil {
		err = errors.New("its suite never reported it")
	}
	e.endAll(ctx, batch, err)
	if env.Storage != nil && ctx.Err() == nil {
		// The teardown tries again, and fails the run if it cannot either.
		if err := env.Storage.RemoveDrivers(ctx); err != nil {
			env.Progress(fmt.Sprintf("%s: %v", name, err))
		}
	}
	took := time.Since(started).Round(100 * time.Millisecond)
	env.Progress(fmt.Sprintf("%s: ended after %s", name, took))
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stages = append(e.stages, results.Stage{Name: name, Seconds: took.Seconds()})
}

// breakdown returns what ended a guarded context, if that was not an interrupt.
func breakdown(guarded context.Context) error {
	if broken, ok := errors.AsType[cluster.BreakdownError](context.Cause(guarded)); ok {
		return broken
	}
	return nil
}

// isVendors reports whether the cluster or the driver is someone else's, and so is failed only by a documented rule.
func isVendors(env cases.Env) bool {
	return !env.Cluster.Owned() || env.Storage != nil && env.Storage.Subject() != nil
}

func (e *Execution) endAll(ctx context.Context, batch []entry, err error) {
	if ctx.Err() != nil {
		err = notReached
	}
	for _, entry := range batch {
		e.end(cases.Outcome{ID: entry.ID, Err: err})
	}
}

// end keeps a case's first outcome, so that nothing can turn a failure into a pass.
func (e *Execution) end(outcome cases.Outcome) {
	e.mu.Lock()
	defer e.mu.Unlock()
	ended, planned := e.ended[outcome.ID]
	if _, again := e.outcomes[outcome.ID]; planned && !again {
		outcome.KnownFailure = e.plan.known[outcome.ID]
		e.outcomes[outcome.ID] = outcome
		close(ended)
	}
}

// await returns the case's outcome once it has ended.
func (e *Execution) await(ctx context.Context, id string) cases.Outcome {
	ended, planned := e.ended[id]
	if !planned {
		return cases.Outcome{Err: errors.New("the case was not started, because Ginkgo's filters seemed to leave it out")}
	}
	select {
	case <-ended:
	case <-ctx.Done():
		return cases.Outcome{Err: notReached}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.outcomes[id]
}

func (e *Execution) hasEnded() bool {
	ended, planned := e.Progress()
	return ended == planned
}

// Results returns the selection, cases, timings and stages so far. A case that has not ended is not-run.
func (e *Execution) Results() results.Run {
	e.mu.Lock()
	outcomes, stages := maps.Clone(e.outcomes), slices.Clone(e.stages)
	e.mu.Unlock()
	run := results.Run{SchemaVersion: results.SchemaVersion, Selection: e.plan.selection, Stages: stages, Timings: []results.Timing{}}
	run.Selection.OverBudget = map[string][]string{}
	for _, entry := range e.plan.entries {
		outcome, ended := outcomes[entry.ID]
		if !ended {
			outcome.Err = notReached
		}
		if over, ok := errors.AsType[cases.OverBudgetError](outcome.Err); ok && !e.plan.names(entry.ID) {
			run.Selection.OverBudget[over.Flag] = append(run.Selection.OverBudget[over.Flag], entry.ID)
			continue
		}
		run.Cases = append(run.Cases, cases.Judge(entry.Info, outcome))
		run.Timings = append(run.Timings, outcome.Timings...)
	}
	run.Complete = run.Count(results.NotRun)+run.Count(results.Error) == 0
	return run
}

// Progress returns how many cases have ended, and how many there are.
func (e *Execution) Progress() (ended, planned int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.outcomes), len(e.plan.entries)
}
