package ownership

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// mounting is one random mount of one random tree.
type mounting struct {
	pod    Pod
	volume Volume
	before Tree
}

func (m mounting) mount(tree Tree) Tree { return Mount(v134, m.pod, m.volume, tree).Tree }

func randomMounting(random *rand.Rand) mounting {
	entry := func(kind Kind) Entry {
		return Entry{Kind: kind, UID: pick[int64](random, 0, 999), GID: pick[int64](random, 0, 1000, 2000), Mode: Mode(random.IntN(0o10000))}
	}
	tree := Tree{Root: entry(Directory)}
	for i := range random.IntN(8) {
		tree[fmt.Sprint(i)] = entry(pick(random, File, Directory, Symlink, FIFO, Special))
	}
	rarely := func() bool { return random.IntN(8) == 0 }
	return mounting{
		before: tree,
		pod:    pick(random, always, onRootMismatch, Pod{}, Pod{FSGroup: new(int64(0))}),
		volume: Volume{
			Plugin:   pick(random, EmptyDir, HostPath, Local, CSI, CSI),
			ReadOnly: rarely(), InUse: rarely(), RootSquash: rarely(), Inline: rarely(), MountGroup: rarely(),
			Policy:      pick(random, "", storagev1.FileFSGroupPolicy, storagev1.NoneFSGroupPolicy),
			FSType:      pick(random, "", "ext4"),
			AccessModes: modes{pick(random, corev1.ReadWriteOnce, corev1.ReadWriteMany, corev1.ReadWriteOncePod)},
		},
	}
}

// holds checks a property on a fixed series of mounts, and that enough of them change the tree to mean something.
func holds(t *testing.T, property func(m mounting, after Tree) bool) {
	t.Helper()
	const seeds = 5000
	changed := 0
	for seed := range uint64(seeds) {
		m := randomMounting(rand.New(rand.NewPCG(seed, 0)))
		after := m.mount(m.before)
		if !property(m, after) {
			t.Fatalf("seed %d: %+v gave %v", seed, m, after)
		}
		if !maps.Equal(m.before, after) {
			changed++
		}
	}
	if changed < seeds/5 {
		t.Errorf("only %d of %d mounts changed anything", changed, seeds)
	}
}

func TestAWalkOnlyAddsBits(t *testing.T) {
	holds(t, func(m mounting, after Tree) bool {
		return maps.EqualFunc(m.before, after, func(was, is Entry) bool { return is.Mode.has(was.Mode) })
	})
}

func TestAWalkGivesOthersNothing(t *testing.T) {
	holds(t, func(m mounting, after Tree) bool {
		return maps.EqualFunc(m.before, after, func(was, is Entry) bool { return is.Mode&7 == was.Mode&7 })
	})
}

func TestAWalkNeverChangesAUID(t *testing.T) {
	holds(t, func(m mounting, after Tree) bool {
		return maps.EqualFunc(m.before, after, func(was, is Entry) bool { return is.UID == was.UID && is.Kind == was.Kind })
	})
}

func TestAWalkIsIdempotent(t *testing.T) {
	holds(t, func(m mounting, after Tree) bool { return maps.Equal(after, m.mount(after)) })
}

func TestAWalkedRootSatisfiesOnRootMismatch(t *testing.T) {
	holds(t, func(m mounting, after Tree) bool {
		return maps.Equal(m.before, after) || RootMatch(after[Root], *m.pod.FSGroup)
	})
}
