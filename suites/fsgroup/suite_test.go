package fsgroup

import (
	"slices"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/storage"
)

func TestTheImagesOwnGroupsAreExpectedOfItsUser(t *testing.T) {
	const fact = "groups of the process"
	g, e := gomega.NewWithT(t), find(t, "volume/empty-dir-memory/as-root")
	settings := settingsOn("1.34.3", e)
	g.Expect(e.expect(settings)).To(gomega.HaveKeyWithValue(fact, "0 2000"))
	settings[0].accounts = stockAccounts
	g.Expect(e.expect(settings)).To(gomega.HaveKeyWithValue(fact, "0 10 2000"))
}

func TestOnlyWhatNFSCannotServeStaysOnTheLabDriver(t *testing.T) {
	g := gomega.NewWithT(t)
	onNFS, onDisk := storage.New(nil, storage.Options{PreferNFS: true}), storage.New(nil, storage.Options{})
	for _, e := range catalogue() {
		if info := e.info(); info.Has("csi") {
			cannot := strings.HasPrefix(e.ID, "mount-group/") || strings.HasPrefix(e.ID, "user-namespace/csi")
			g.Expect(e.on(onNFS).Volume.spec().MountsNFS()).To(gomega.Equal(!cannot), e.ID)
			g.Expect(e.on(onDisk).Volume.spec().MountsNFS()).To(gomega.Equal(info.Has(cases.LabelNFS)), e.ID)
		}
		g.Expect(!e.Volume.spec().Shared || e.Volume.spec().MountsNFS()).To(gomega.BeTrue(), "%s needs a shared directory", e.ID)
	}
}

func TestWavesHoldEveryTrialAndFewDrivers(t *testing.T) {
	g := gomega.NewWithT(t)
	var trials []*trial
	for _, e := range catalogue() {
		trials = append(trials, newTrial(&e, nil))
	}
	waveOf, count := map[storage.Driver]int{}, 0
	for i, wave := range driverWaves(trials, 4) {
		drivers := map[storage.Driver]bool{}
		for _, member := range slices.DeleteFunc(slices.Clone(wave), func(t *trial) bool { return !t.info().Has("csi") }) {
			driver := member.Volume.spec().Driver
			if earlier, seen := waveOf[driver]; seen {
				g.Expect(earlier).To(gomega.Equal(i), "%+v is installed twice", driver)
			}
			drivers[driver], waveOf[driver] = true, i
		}
		g.Expect(len(drivers)).To(gomega.BeNumerically("<=", 4))
		count += len(wave)
	}
	g.Expect(count).To(gomega.Equal(len(trials)))
}
