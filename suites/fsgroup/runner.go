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
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/recipe"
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
	// script is set if the cluster prints its actions: see script.go.
	script           *recipe.Script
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
	// onMount is called whenever a pod has proved to have a stored volume.
	onMount func()

	mu sync.Mutex
	// leftovers says which pods could not be removed.
	leftovers error
}

func newRunner(ctx context.Context, env cases.Env, purpose string) (r *runner, err error) {
	r = &runner{Env: env, script: recipe.ScriptOf(env.Cluster), volumesPerPod: volumesPerPod, onMount: func() {}}
	// The namespace may hold another's objects, and a PV is traced to its run by the name of its claim.
	if !env.Cluster.Owned() || env.Storage.Subject() != nil {
		r.prefix = env.Cluster.Name(purpose + "-")
	}
	if r.image, err = env.Cluster.Image(cluster.RoleShell); err != nil {
		return nil, err
	}
	env.Cluster.Step("Create a namespace.")
	r.namespace, err = env.Cluster.CreateNamespace(ctx, purpose)
	return r, err
}

func (r *runner) newName(kind string) string {
	switch {
	case r.script == nil:
		return fmt.Sprintf("%s%s-%d", r.prefix, kind, r.names.Add(1))
	case kind == "volume":
		return "demo"
	}
	// Each kind is counted by itself, so that observed pods get the numbers that the facts use.
	return fmt.Sprintf("%s-%d", kind, r.script.Count(kind))
}

// say tells what is done next: to the reader of a script, and in each trial's report.
func (r *runner) say(sentence string, trials ...*trial) {
	r.Cluster.Step(sentence)
	for _, t := range alive(trials) {
		t.sentences = append(t.sentences, sentence)
	}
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

func (r *runner) createVolume(ctx context.Context, t *trial) (err error) {
	if t.disruptive() && !r.Cluster.Owned() {
		return cluster.UnavailableError("podproof interrupts a kubelet only in a kind cluster of its own")
	}
	if err := t.lackedBy(r.Cluster.Node()); err != nil {
		return err
	}
	t.name, t.nodes = r.newName("volume"), []cluster.Node{r.Cluster.Node()}
	t.restricted = (t.Vendor != nil || !r.Cluster.Owned()) && !t.needsRoot()
	if t.Vendor != nil && t.Vendor.AsRoot && r.script == nil {
		// A volume may cost money, so this comes first.
		if err := r.Cluster.Admits(ctx, cluster.IdlePod(r.namespace, r.newName("pod"), r.Cluster.Node(), r.image)); err != nil {
			return fmt.Errorf("the case needs a pod that runs as root: %w", err)
		}
	}
	if build := t.Volume.kind().build; build != nil {
		t.source = build(t.Volume, either(t.Volume.isImage(), r.image, t.name))
		r.say(fmt.Sprintf("Prepare the %s volume.", t.Volume.plugin()), t)
		return r.Cluster.Create(ctx, t.Volume.contentObjects(r.namespace, t.name, firstContent)...)
	}
	r.say(fmt.Sprintf("Create the %s volume.", t.Volume.Kind), t)
	spec := t.Volume.spec()
	if t.Vendor != nil && r.script == nil {
		// Its lane finds the claim by this name, even if it is never bound.
		spec.Name = t.name
	}
	if t.stored, err = r.Storage.Create(ctx, r.namespace, spec); err != nil {
		return err
	}
	t.source, t.nodes = t.stored.Source, t.stored.Nodes
	if t.Vendor != nil && t.stored.Claim != nil && r.script == nil {
		t.events = r.Cluster.EventLines(ctx, t.stored.Claim)
	}
	if t.pointsOutside() {
		t.outside, err = r.Storage.CreateBeside(ctx, t.stored)
	}
	return err
}

// advance runs the step with this index, and all after it. Trials stay together for as long as their pods are alike.
func (r *runner) advance(ctx context.Context, trials []*trial, at int) {
	unfinished := slices.DeleteFunc(alive(trials), func(t *trial) bool { return at >= len(t.Steps) })
	r.each(alike(unfinished, at), func(group []*trial) {
		if group[0].Steps[at].SetPolicy != "" {
			r.changePolicies(ctx, group, at)
		}
		// A step with an operation is in no group but its own.
		group[0].fail(r.operate(ctx, group[0], at))
		kept := r.runParts(ctx, alive(group), min(r.volumesPerPod, either(group[0].node(at).Emulated, volumesPerEmulatedPod, r.volumesPerPod)), at)
		settle(ctx, group)
		r.advance(ctx, group, at+1)
		for _, b := range kept {
			b.lookBack(ctx)
			settle(ctx, b.trials)
			b.remove(ctx)
		}
	})
}

// runParts is runStep for parts of at most this size, side by side.
func (r *runner) runParts(ctx context.Context, trials []*trial, size, at int) (kept []*batch) {
	var mu sync.Mutex
	r.each(evenly(trials, size), func(members []*trial) {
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
	stuck := b.perform(ctx)
	// A pod that the cluster refuses, or that has no image, is no one volume's doing.
	_, refused := errors.AsType[cluster.UnavailableError](stuck)
	_, moot := errors.AsType[cases.NotApplicableError](stuck)
	if stuck != nil && !refused && !moot && !errors.Is(stuck, cluster.ErrNoImage) && len(trials) > 1 && ctx.Err() == nil {
		r.Progress(fmt.Sprintf("fsgroup: splitting a pod of %d volumes: %v", len(trials), stuck))
		b.remove(ctx)
		release()
		return r.runParts(ctx, alive(trials), (len(trials)+1)/2, at)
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

// alike groups the trials that can share the pod of a step.
func alike(trials []*trial, at int) [][]*trial {
	return lists.GroupBy(trials, func(t *trial) string { return t.podKey(at) })
}

// podKey holds everything of a step that affects the whole pod. The node is part of it once the trial has its volume.
func (t *trial) podKey(at int) string {
	s := t.Steps[at]
	// Events and a failed mount belong to the pod, and say too little of which volume caused them. An operation may take minutes.
	if s.After != "" || s.MayBlock || s.Event != "" || s.Interrupt != "" || t.Vendor != nil && t.Vendor.Undeclared {
		return t.ID
	}
	var node string
	if len(t.nodes) > 0 {
		node = t.node(at).Name
	}
	// The others need not wait for volumes that are attached first.
	attaches := t.Volume.Driver.Policy == storage.PolicyNoObject
	group := either(s.Pod == nil, "", t.Volume.GIDAnnotation)
	settings, _ := json.Marshal(s.Pod) // Numbers and strings cannot fail.
	// A runtime that lacks what a gate allows must not hold up other volumes.
	return fmt.Sprintf("%s %s %q %q %q %t %t %t %t", settings, node, group, t.Volume.gates(), s.Then, s.Keep, s.SetPolicy != "", attaches, t.restricted)
}

// evenly cuts the trials into the fewest parts of at most this size.
func evenly(trials []*trial, size int) [][]*trial {
	if len(trials) == 0 {
		return nil
	}
	parts := (len(trials) + size - 1) / size
	return slices.Collect(slices.Chunk(trials, (len(trials)+parts-1)/parts))
}
