package fsgroup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

const (
	volumesPerPod         = 32
	volumesPerEmulatedPod = 16
	volumesAtOnce         = 64
)

// runner takes trials through their steps, in as few pods as their settings allow.
type runner struct {
	cases.Env
	namespace, image string
	// serial allows one batch at a time.
	serial bool
	// volumesPerPod holds on a native node.
	volumesPerPod int
	// prefix starts every name.
	prefix string
	names  atomic.Int64
	// accounts is set once a pod has read those of the image.
	accounts atomic.Pointer[ownership.Accounts]

	mu sync.Mutex
	// leftovers says which pods could not be removed.
	leftovers error
}

func newRunner(ctx context.Context, env cases.Env, purpose string) (*runner, error) {
	image, err := env.Cluster.Image(cluster.RoleShell)
	if err != nil {
		return nil, err
	}
	namespace, err := env.Cluster.CreateNamespace(ctx, purpose)
	if err != nil {
		return nil, err
	}
	r := &runner{Env: env, namespace: namespace, image: image, volumesPerPod: volumesPerPod}
	// The namespace may hold another's objects, and a PV is traced to its run by the name of its claim.
	if !env.Cluster.Owned() || env.Storage.Subject() != nil {
		r.prefix = env.Cluster.Name(purpose + "-")
	}
	return r, nil
}

func (r *runner) result(ctx context.Context) error {
	return errors.Join(context.Cause(ctx), r.leftovers)
}

func (r *runner) newName(kind string) string {
	return fmt.Sprintf("%s%s-%d", r.prefix, kind, r.names.Add(1))
}

// run makes the trials' volumes and takes every trial to its end.
func (r *runner) run(ctx context.Context, trials []*trial) {
	var creating errgroup.Group
	creating.SetLimit(volumesAtOnce)
	for _, t := range trials {
		t.began = time.Now()
		creating.Go(func() error {
			t.fail(r.createVolume(ctx, t))
			return nil
		})
	}
	_ = creating.Wait() // Each error is with its trial.
	settle(ctx, trials)
	r.advance(ctx, trials, 0)
}

// advance runs the step with this index, and all after it. Trials stay together for as long as their pods are alike.
func (r *runner) advance(ctx context.Context, trials []*trial, at int) {
	unfinished := slices.DeleteFunc(alive(trials), func(t *trial) bool { return at >= len(t.Steps) })
	r.each(r.apart(alike(unfinished, at)), func(group []*trial) {
		if group[0].Steps[at].SetPolicy != "" {
			r.changePolicies(ctx, group, at)
		}
		size := r.volumesPerPod
		if group[0].node(at).Emulated {
			size = volumesPerEmulatedPod
		}
		kept := r.runParts(ctx, evenly(alive(group), size), at)
		settle(ctx, group)
		r.advance(ctx, group, at+1)
		for _, b := range kept {
			b.lookBack(ctx)
			settle(ctx, b.trials)
			b.remove(ctx)
		}
	})
}

// runParts is runStep for each part, side by side.
func (r *runner) runParts(ctx context.Context, parts [][]*trial, at int) (kept []*batch) {
	var mu sync.Mutex
	r.each(parts, func(members []*trial) {
		running := r.runStep(ctx, members, at)
		mu.Lock()
		defer mu.Unlock()
		kept = append(kept, running...)
	})
	return kept
}

// runStep runs one step of the trials in one pod, and returns the pods that are to be kept.
// One volume that does not mount holds up the whole pod, so a stuck batch is halved until the culprit is alone.
func (r *runner) runStep(ctx context.Context, trials []*trial, at int) []*batch {
	b := r.newBatch(trials, at)
	release, err := r.Cluster.Reserve(ctx, b.pod, b.node)
	if err != nil {
		failAll(trials, err)
		return nil
	}
	// A kept pod gives its room up early, or the kept pods could leave none for those that they wait for.
	defer release()
	stuck := b.visit(ctx)
	// A pod that the cluster refuses, or that has no image, is no one volume's doing.
	_, refused := errors.AsType[cluster.UnavailableError](stuck)
	if stuck != nil && !refused && !errors.Is(stuck, cluster.ErrNoImage) && len(trials) > 1 && ctx.Err() == nil {
		r.Progress(fmt.Sprintf("fsgroup: splitting a pod of %d volumes: %v", len(trials), stuck))
		b.remove(ctx)
		release()
		return r.runParts(ctx, evenly(alive(trials), (len(trials)+1)/2), at)
	}
	failAll(trials, stuck)
	settle(ctx, trials)
	if b.step.Keep && stuck == nil {
		return []*batch{b}
	}
	b.remove(ctx)
	return nil
}

func (r *runner) each(groups [][]*trial, do func([]*trial)) {
	var working sync.WaitGroup
	for _, group := range groups {
		working.Go(func() { do(group) })
		if r.serial {
			working.Wait()
		}
	}
	working.Wait()
}

// alike groups the trials that can share the pod of a step, in the order of their first members.
func alike(trials []*trial, at int) [][]*trial {
	var groups [][]*trial
	index := map[string]int{}
	for _, t := range trials {
		key := t.podKey(at)
		if _, seen := index[key]; !seen {
			index[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], t)
	}
	return groups
}

// apart keeps the trials that need root out of the others' pods, which a namespace would then refuse.
func (r *runner) apart(groups [][]*trial) [][]*trial {
	var split [][]*trial
	for _, group := range groups {
		restricted := slices.DeleteFunc(slices.Clone(group), func(t *trial) bool { return !r.restricts(t) })
		split = append(split, restricted, slices.DeleteFunc(group, r.restricts))
	}
	return slices.DeleteFunc(split, func(group []*trial) bool { return len(group) == 0 })
}

// podKey holds everything about a step that affects the whole pod.
func (t *trial) podKey(at int) string {
	s := t.Steps[at]
	// Events and a failed mount belong to the pod, and say too little of which volume caused them.
	if s.MayBlock || s.Event != "" || s.Interrupt != "" || t.Vendor != nil && t.Vendor.Undeclared {
		return t.ID
	}
	spec, group := t.Volume.spec(), ""
	if s.Pod != nil {
		group = spec.GIDAnnotation
	}
	// The others need not wait for volumes that are attached first.
	attaches := spec.Driver.Policy == storage.PolicyNoObject
	settings, _ := json.Marshal(s.Pod) // Numbers and strings cannot fail.
	return fmt.Sprintf("%s %s %q %q %t %t %t", settings, t.node(at).Name, group, s.Then, s.Keep, s.SetPolicy != "", attaches)
}

func (t *trial) node(at int) cluster.Node { return t.nodes[t.Steps[at].node()] }

// evenly cuts the trials into the fewest parts of at most this size.
func evenly(trials []*trial, size int) [][]*trial {
	if len(trials) == 0 {
		return nil
	}
	parts := (len(trials) + size - 1) / size
	return slices.Collect(slices.Chunk(trials, (len(trials)+parts-1)/parts))
}
