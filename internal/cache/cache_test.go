package cache

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onsi/gomega"
)

func newStore(t *testing.T) Store { return Store{Dir: t.TempDir(), Progress: func(string) {}} }

func TestAnEntryIsBuiltOnceForItsInputs(t *testing.T) {
	store := newStore(t)
	var builds atomic.Int32
	var group sync.WaitGroup
	for _, inputs := range [][]string{{"ab", "c"}, {"ab", "c"}, {"ab", "c"}, {"a", "bc"}} {
		group.Go(func() {
			if _, err := store.Get(t.Context(), "x", inputs, func(string) error { builds.Add(1); return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	gomega.NewWithT(t).Expect(builds.Load()).To(gomega.BeEquivalentTo(2))
}

func TestAHalfBuiltEntryIsNeverServed(t *testing.T) {
	g, store := gomega.NewWithT(t), newStore(t)
	_, err := store.Get(t.Context(), "x", nil, func(dir string) error {
		return errors.Join(os.WriteFile(filepath.Join(dir, "half"), nil, 0o644), errors.New("disk full"))
	})
	g.Expect(err).To(gomega.MatchError("build x: disk full"))
	g.Expect(os.MkdirAll(filepath.Join(store.Dir, "x.partial", "left-by-a-killed-run"), 0o755)).To(gomega.Succeed())

	dir, err := store.Get(t.Context(), "x", nil, func(string) error { return nil })
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(os.ReadDir(dir)).To(gomega.BeEmpty())
}

func TestOnlyOldUnusedVersionsArePruned(t *testing.T) {
	g, store := gomega.NewWithT(t), newStore(t)
	get := func(name string, version int) string {
		dir, err := store.Get(t.Context(), name, []string{strconv.Itoa(version)}, func(string) error { return nil })
		g.Expect(err).NotTo(gomega.HaveOccurred())
		return dir
	}
	old, recent, other := get("x", 0), get("x", 1), get("x-other", 0)
	for _, dir := range []string{old, other} {
		g.Expect(os.Chtimes(dir, time.Time{}, time.Now().Add(-2*inUseFor))).To(gomega.Succeed())
	}
	for version := range keptVersions {
		get("x", 2+version)
	}
	g.Expect(old).NotTo(gomega.BeAnExistingFile())
	g.Expect(recent).To(gomega.BeADirectory())
	g.Expect(other).To(gomega.BeADirectory())
}
