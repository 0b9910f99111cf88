package fsgroup

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/observe"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/framework/timeouts"
)

// This file holds what must be so before a look at a running pod can mean anything.

var errNotMounted = errors.New("the driver reported success with nothing mounted, so the pod has the kubelet's bare directory; " +
	"a driver that starts a FUSE daemon must wait for its mount before it returns")

// proveMounts records how each stored volume is mounted, and fails the trials whose volume is not.
func (b *batch) proveMounts(ctx context.Context) error {
	trials := slices.DeleteFunc(alive(b.trials), func(t *trial) bool { return t.stored == nil })
	if len(trials) == 0 || b.script != nil {
		return nil
	}
	mounts, err := observe.In(b.Cluster, b.pod, b.lister()).Mounts(ctx)
	if err != nil {
		return err
	}
	for _, t := range trials {
		switch mount, found := mounts[t.mountPath()]; {
		case !found:
			t.fail(fmt.Errorf("pod %s has nothing mounted at %s", b.pod.Name, t.mountPath()))
		case mount.IsBare():
			t.fail(errNotMounted)
		case t.Volume.FileSystem != "" && mount.Type != t.Volume.FileSystem:
			t.fail(fmt.Errorf("the case is about %s, but the pod has %s", t.Volume.FileSystem, mount.Type))
		case t.Volume.Submount && mounts[path.Join(t.mountPath(), storage.Submount)].Type != "tmpfs":
			t.fail(fmt.Errorf("pod %s does not see the tmpfs inside its volume", b.pod.Name))
		default:
			t.details[facts.DetailFileSystem], t.details[facts.DetailMountOptions] = mount.Type, b.Cluster.Redact(mount.Options)
			b.onMount()
		}
	}
	return nil
}

// flush asks a driver that caches writes to store those of a pod that stays. For any other pod, the unmount does that.
func (b *batch) flush(ctx context.Context, trials []*trial) error {
	command := []string{"sync"}
	for _, t := range trials {
		if t.Vendor != nil && b.step.Keep {
			t.writer = b
			for _, f := range t.filesToWrite(b.at) {
				// Opening a FIFO would block.
				if f.Kind == ownership.File {
					command = append(command, f.Path)
				}
			}
		}
	}
	if len(command) == 1 {
		return nil
	}
	// A file that is missing, or closed to its owner, makes it fail. The listing that follows shows the first.
	_, err := b.Cluster.Exec(ctx, b.pod, cluster.Command{Container: b.lister(), Args: command})
	return err
}

// awaitVisible waits until this pod sees the files that an earlier one, which still runs, has written.
// If that pod has lost them too, it returns nil and leaves them for the look to miss.
func (b *batch) awaitVisible(ctx context.Context, t *trial) error {
	if t.writer == nil || !t.marked || t.Steps[b.at].Mount.SubPath != "" {
		return nil
	}
	// A directory that may not be listed is a matter of rights, which no waiting changes.
	sees := func(through *batch) (bool, error) {
		listings, err := through.list(ctx, []*trial{t})
		return err == nil && (listings[0].complaints != "" || listings[0].marked && len(listings[0].tree) >= len(t.last)), err
	}
	began, tries := time.Now(), 0
	err := wait.PollUntilContextTimeout(ctx, time.Second, timeouts.Visibility, true, func(context.Context) (bool, error) {
		tries++
		return sees(b)
	})
	live := t.settings[b.at]
	switch action := ownership.Decide(live.kubelet, b.step.Pod.forRules(), live.volume).Action; {
	case wait.Interrupted(err) && ctx.Err() == nil:
		if kept, err := sees(t.writer); !kept {
			return err
		}
		return cluster.UnavailableError(fmt.Sprintf("the first pod still has its files, and after %s the second does not see them yet", timeouts.Visibility))
	case err != nil || tries == 1:
		return err
	case (action == ownership.Walk || action == ownership.WalkUnlessRootMatches) && !t.Vendor.ServerOwnership:
		return cluster.UnavailableError("the first pod's files showed through the second mount only after the kubelet had walked it")
	}
	t.details["files visible after"] = time.Since(began).Round(time.Second).String()
	return nil
}
