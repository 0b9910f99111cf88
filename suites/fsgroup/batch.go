package fsgroup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/facts"
)

const (
	eventInterval = time.Second
	// A shared pod is stuck if a mount has failed and this part of its timeout has passed.
	stuckFraction = 4
)

// blockedError is a reason for which a pod never starts, as the fact of a step that may block.
type blockedError string

func (e blockedError) Error() string { return string(e) }

// batch is one pod, and the trials that share it for one step.
type batch struct {
	*runner
	trials []*trial
	at     int
	// step is the first trial's. Only what alike goes by may be read from it.
	step step
	node cluster.Node
	pod  *corev1.Pod
}

func (r *runner) newBatch(trials []*trial, at int) *batch {
	b := &batch{runner: r, trials: trials, at: at, step: trials[0].Steps[at], node: trials[0].node(at)}
	b.pod = b.newPod()
	return b
}

// perform does the step. It returns an error only if the pod is stuck; any other goes to the trials that it concerns.
func (b *batch) perform(ctx context.Context) error {
	err := b.start(ctx)
	if err != nil && b.step.Pod.inUserNamespace() {
		err = b.blameUserNamespace(ctx, err)
	}
	switch blocked, isBlocked := errors.AsType[blockedError](err); {
	case err == nil:
		failAll(b.trials, b.use(ctx))
	case isBlocked:
		b.readSettings(ctx)
		t := b.trials[0]
		t.views = append(t.views, view{step: b.at, Volume: facts.Volume{Look: t.newView(b.at, "").Look, Start: string(blocked)}})
	default:
		return err
	}
	var events []string
	if b.script == nil {
		events = b.Cluster.EventLines(ctx, b.pod)
	}
	for _, t := range b.trials {
		t.events = append(t.events, b.eventsOf(t, events)...)
		t.remaining--
	}
	return nil
}

// eventsOf leaves out the pod's events that are about another trial's volume.
func (b *batch) eventsOf(own *trial, events []string) []string {
	return slices.DeleteFunc(slices.Clone(events), func(event string) bool {
		return !own.isNamedIn(event) && slices.ContainsFunc(b.trials, func(other *trial) bool { return other.isNamedIn(event) })
	})
}

// use does what the step asks of its running pod.
func (b *batch) use(ctx context.Context) error {
	if err := b.proveMounts(ctx); err != nil {
		return err
	}
	actions := []func(context.Context) error{b.firstLook, b.write}
	if b.step.Pod == nil {
		actions = actions[1:]
	} else if b.step.writesFirst() {
		slices.Reverse(actions)
	}
	for _, action := range actions {
		if err := action(ctx); err != nil {
			return err
		}
	}
	if b.step.Then == "" {
		return nil
	}
	do, moment := b.updateContent, facts.AfterUpdate
	if b.step.Then == restartKubelet {
		do, moment = b.restartKubelet, facts.AfterRestart
	}
	if err := do(ctx); err != nil {
		return err
	}
	return b.look(ctx, moment)
}

// lookBack observes a kept pod after the last step of each of its trials.
func (b *batch) lookBack(ctx context.Context) {
	for _, t := range b.trials {
		t.last = nil
		t.remaining--
	}
	failAll(b.trials, b.look(ctx, facts.Afterwards))
}

func (b *batch) start(ctx context.Context) (err error) {
	var interrupter *corev1.Pod
	if b.step.Interrupt != "" {
		interrupter = b.newWalkInterrupter()
		defer func() { err = errors.Join(err, b.removePod(ctx, interrupter)) }()
		b.say("Start a pod that waits for the walk to begin, and then "+either(b.step.Interrupt == killKubelet, "ends", "pauses")+" the kubelet.", b.trials...)
		if err := b.Cluster.StartPod(ctx, interrupter, b.node.Timeout()); err != nil {
			return err
		}
		b.Progress(fmt.Sprintf("fsgroup: interrupting the kubelet of %s in the middle of a walk", b.node.Name))
	}
	b.say(fmt.Sprintf("Start %s.", b.step.Pod), b.trials...)
	if t := b.trials[0]; b.script != nil && b.step.Pod != nil {
		b.script.Observes(t.newView(b.at, "").Look.Key(""), b.pod, t.name)
	}
	if err := b.Cluster.Create(ctx, b.pod); err != nil {
		return err
	}
	if err := b.issueCertificates(ctx); err != nil {
		return err
	}
	if interrupter != nil {
		if err := b.awaitInterrupter(ctx, interrupter); err != nil {
			return err
		}
	}
	if b.script != nil {
		return b.printWait(ctx)
	}
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if b.step.MayBlock || len(b.trials) > 1 || b.step.Pod.inUserNamespace() {
		go b.watchMounts(waiting, b.pod.DeepCopy(), stop)
	}
	return b.Cluster.WaitReady(waiting, b.pod, b.node.Timeout())
}

// watchMounts stops the wait for a pod once its events show that more waiting is of no use.
func (b *batch) watchMounts(ctx context.Context, pod *corev1.Pod, stop context.CancelCauseFunc) {
	stuckAt := time.Now().Add(b.node.Timeout() / stuckFraction)
	for pause := either(b.step.MayBlock || b.step.Pod.inUserNamespace(), eventInterval, time.Until(stuckAt)); ; pause = eventInterval {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		// If the events cannot be read, the wait runs its course.
		events, _ := b.Cluster.Events(ctx, pod)
		for _, event := range events {
			if why := b.neverStarts(event, time.Now().After(stuckAt)); why != nil {
				stop(why)
			}
		}
	}
}

// neverStarts returns what the event shows to keep the pod from starting, or nil if waiting may still help.
func (b *batch) neverStarts(event cluster.Event, overdue bool) error {
	switch {
	case event.Reason == eventNoSandbox && b.step.Pod.inUserNamespace():
		return errors.New("the pod gets no sandbox")
	case event.Reason != "FailedMount":
	case !b.step.MayBlock && len(b.trials) > 1 && overdue:
		return errors.New("a volume does not mount")
	case b.step.MayBlock && strings.Contains(event.Message, "applyFSGroup failed") && strings.Contains(event.Message, "permission denied"):
		return blockedError(facts.PodBlocked)
	}
	return nil
}

// remove deletes the pod and waits until its volumes are unmounted, which the next step depends on.
// A script leaves its last pod running, for the reader to look around in.
func (b *batch) remove(ctx context.Context) {
	if t := b.trials[0]; t.wentWrong && t.stored != nil && b.Storage.Keep(t.stored, b.pod) {
		b.Progress(fmt.Sprintf("kept pod %s/%s and its volume, of %s/%s; `podproof cleanup` removes them", b.namespace, b.pod.Name, name, t.ID))
	} else if b.script == nil || t.remaining > 0 {
		b.say("Delete the pod, which unmounts the volume.", b.trials...)
		failAll(b.trials, b.removePod(ctx, b.pod))
	}
}

func (b *batch) removePod(ctx context.Context, pod *corev1.Pod) error {
	err := b.Cluster.DeletePod(context.WithoutCancel(ctx), pod, b.node.DeleteTimeout())
	b.mu.Lock()
	defer b.mu.Unlock()
	b.leftovers = errors.Join(b.leftovers, err)
	return err
}
