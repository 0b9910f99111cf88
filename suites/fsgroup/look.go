package fsgroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/observe"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

// firstLook reads what the rules need to know of a pod that has just started, and then observes it.
func (b *batch) firstLook(ctx context.Context) error {
	for _, t := range alive(b.trials) {
		t.fail(b.awaitExpanded(ctx, t))
	}
	if b.script != nil {
		return b.look(ctx, "")
	}
	b.readSettings(ctx)
	if err := b.proveUserNamespace(ctx); err != nil {
		return err
	}
	accounts, err := b.imageAccounts(ctx)
	if err != nil {
		return err
	}
	// A webhook may have set this.
	strict := ptr.Deref(b.pod.Spec.SecurityContext.SupplementalGroupsPolicy, "") == corev1.SupplementalGroupsPolicyStrict
	for _, t := range alive(b.trials) {
		t.settings[b.at].accounts, t.settings[b.at].strictGroups = accounts, strict
		if (t.Rule == ownership.GroupsStrict || t.Rule == ownership.GroupsMerged) && len(accounts.GroupsOf(b.step.Pod.user())) == 0 {
			t.fail(cases.NotApplicableError("the shell image gives the user no group, so both policies would look alike"))
		}
		t.fail(cmp.Or(b.readImage(ctx, t), b.awaitVisible(ctx, t)))
	}
	if err := b.look(ctx, ""); err != nil {
		return err
	}
	for _, t := range alive(b.trials) {
		if !t.hasViewOf(b.at) {
			continue
		}
		var hadEvent bool
		if b.step.Event != "" {
			hadEvent, err = b.Cluster.HadEvent(ctx, b.pod, b.step.Event, b.node.Timeout())
		}
		t.views[len(t.views)-1].noteStart(t.Steps[b.at], t.patched, hadEvent)
	}
	return err
}

// readSettings reads what the kubelet went by from the live pod, PV and CSIDriver.
func (b *batch) readSettings(ctx context.Context) {
	failAll(b.trials, b.step.Pod.droppedFrom(&b.pod.Spec))
	for _, t := range alive(b.trials) {
		at := slices.IndexFunc(b.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == t.name })
		if err := t.droppedVolume(b.pod.Spec.Volumes, at); err != nil {
			t.fail(err)
		} else if at < 0 {
			t.fail(fmt.Errorf("the cluster took volume %s out of pod %s", t.name, b.pod.Name))
		} else if t.stored != nil {
			t.fail(b.Storage.Refresh(ctx, t.stored, b.pod))
		}
		if t.err == nil {
			t.fail(t.readSetting(b.at, &b.pod.Spec.Volumes[at].VolumeSource))
		}
	}
}

// readSetting proves that the volume is as the case declares. A vendor's is taken as the cluster describes it.
func (t *trial) readSetting(at int, source *corev1.VolumeSource) error {
	declared, objects, live := t.declared(at), cmp.Or(t.stored, &storage.Volume{}), &t.settings[at]
	declared.Policy = cmp.Or(storagev1.FSGroupPolicy(t.inheritedPolicy), declared.Policy)
	live.kubelet, live.volume = t.node(at).Kubelet, ownership.VolumeOf(source, objects.PV, objects.CSIDriver)
	// No object shows these.
	live.volume.InUse, live.volume.RootSquash, live.volume.MountGroup = declared.InUse, declared.RootSquash, declared.MountGroup
	live.volume.OnNFS = declared.OnNFS
	if t.Vendor != nil {
		live.listed, live.seeded, t.details[facts.DetailVolume] = t.last, t.marked, describeVolume(live.volume)
	} else if !reflect.DeepEqual(live.volume, declared) {
		return fmt.Errorf("the case is about the volume %+v, but the cluster has %+v", declared, live.volume)
	}
	if ownership.Decide(live.kubelet, inGroup(fsGroup).forRules(), live.volume).Action == ownership.Unknown {
		return cases.NotApplicableError("podproof has no rules for the volume plugin of this class")
	}
	return nil
}

// imageAccounts reads the shell image's users and groups, in the first pod that asks.
func (b *batch) imageAccounts(ctx context.Context) (ownership.Accounts, error) {
	if known := b.accounts.Load(); known != nil {
		return *known, nil
	}
	accounts, err := observe.In(b.Cluster, b.pod, userContainer).Accounts(ctx)
	if err == nil {
		b.accounts.Store(&accounts)
	}
	return accounts, err
}

// look gives each trial a view. It happens once, whatever it finds.
func (b *batch) look(ctx context.Context, moment facts.Moment) error {
	trials := alive(b.trials)
	if len(trials) == 0 {
		return nil
	}
	b.say(fmt.Sprintf("List the volume in %s, and try it as user %d.", b.pod.Name, b.step.Pod.user()), trials...)
	if b.script != nil {
		b.printLook(trials[0], moment)
		return nil
	}
	listings, err := b.list(ctx, trials)
	if err != nil {
		return err
	}
	views, attempts := make([]view, len(trials)), make([]observe.Attempt, len(trials))
	for i, t := range trials {
		if moment == "" && len(listings[i].tree) > 0 {
			t.fail(b.accountForSource(ctx, t, listings[i]))
		}
		if views[i] = t.newView(b.at, moment); t.Vendor != nil && !t.marked {
			views[i].Probe = ""
		}
		attempts[i] = observe.Attempt{Directory: t.mountPath(), File: views[i].Probe}
	}
	groups, accesses, err := observe.In(b.Cluster, b.pod, userContainer).Try(ctx, attempts...)
	if err != nil {
		return err
	}
	for i, t := range trials {
		views[i].Groups, views[i].Access = groups, accesses[i]
		t.fail(t.record(views[i], listings[i]))
	}
	return nil
}

func (t *trial) record(v view, l listing) error {
	if len(l.tree) == 0 && t.isShutOut(v.step, l) {
		return t.passOver(v.step)
	} else if len(l.tree) == 0 {
		return fmt.Errorf("the volume cannot be listed: %s", l.complaints)
	}
	if len(l.generations) > 0 {
		t.generation = l.generations[0]
	}
	whole := t.Steps[v.step].Mount.SubPath == ""
	if v.Tree, v.Outside = l.tree, l.outside; whole {
		v.Change = facts.ChangeBetween(t.last, l.tree)
	}
	t.last = either(whole, l.tree, nil)
	// On a vendor's volume, a second look through a kept pod shows that pod's cache as much as the volume.
	if t.Vendor == nil || v.Look.Moment == "" {
		t.views = append(t.views, v)
	}
	if whole && t.marked && !l.marked && !t.JudgesData {
		return errors.New("the marker file is missing, so this is not the volume that the case seeded")
	}
	return nil
}

// isShutOut reports whether a vendor's volume denies a pod without fsGroup even a look at its root.
// FUSE does that to every user but root, unless the driver mounts it with allow_other.
func (t *trial) isShutOut(at int, l listing) bool {
	return t.Vendor != nil && t.Steps[at].Pod.FSGroup == nil && strings.Contains(l.complaints, t.mountPath()+": Permission denied")
}

// passOver goes on without a mount that could not be listed, if that was only to show the new volume.
func (t *trial) passOver(at int) error {
	const why = "without fsGroup, the mount is closed to every user but root"
	if at > 0 || len(t.Steps) == 1 || len(t.Steps[at].Write) > 0 {
		return cases.NotApplicableError(why)
	}
	t.details["first mount"] = why
	return nil
}

// listing is what one exec shows of one trial.
type listing struct {
	tree, outside ownership.Tree
	marked        bool
	// generations are the directories, named after the time, that hold content.
	generations []string
	// complaints may be about any volume of the pod.
	complaints string
}

func (b *batch) list(ctx context.Context, trials []*trial) ([]listing, error) {
	var roots []string
	for _, t := range trials {
		roots = append(roots, t.roots()...)
	}
	trees, complaints, err := observe.In(b.Cluster, b.pod, b.lister()).List(ctx, roots...)
	if err != nil {
		return nil, err
	}
	listings := make([]listing, len(trials))
	for i, t := range trials {
		listings[i] = t.normalise(trees[t.mountPath()])
		listings[i].outside, listings[i].complaints = trees[t.outsidePath()], complaints
	}
	return listings, nil
}

var generationName = regexp.MustCompile(`^\.\.\d{4}_[\d_.]+`)

// normalise takes the marker and the names that differ from run to run out of a tree.
func (t *trial) normalise(listed ownership.Tree) listing {
	l, marker, subPath := listing{tree: make(ownership.Tree, len(listed))}, t.marker(), t.Steps[len(t.Steps)-1].Mount.SubPath
	for name, entry := range listed {
		seeds := func(s step) bool { return t.wrote && (s.writes(name) || s.writes(path.Join(subPath, name))) }
		switch generation := generationName.FindString(name); {
		case name == marker:
			l.marked = true
		case t.Vendor != nil && name != ownership.Root && !t.anyStep(seeds):
			// A vendor's volume may hold entries of its own, such as lost+found.
		case t.Volume.isImage() && stockImage[name].Kind == "":
			// A few entries stand for the image.
		case generation == "":
			l.tree[name] = entry
		default:
			l.tree[ownership.Generation+name[len(generation):]] = entry
			if name == generation {
				l.generations = append(l.generations, name)
			}
		}
	}
	return l
}
