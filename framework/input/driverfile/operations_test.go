package driverfile

import (
	"os"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/storage"
)

type offers = map[storage.Operation]bool

func TestWhatAFileSaysOfAVolumesLife(t *testing.T) {
	const snapshots = "DriverInfo: {Capabilities: {snapshotDataSource: true}}\n"
	none, noWordOnSnapshots := offers{"clone": false, "snapshot": false, "expansion": false}, offers{"clone": false, "expansion": false}
	onlySnapshots := offers{"clone": false, "snapshot": true, "expansion": false}
	for text, want := range map[string]struct {
		offers             offers
		class              string
		onlyOnline, isNote bool
	}{
		"size: 1Gi":                      {},
		"{clone: true, snapshot: false}": {offers: offers{"clone": true, "snapshot": false}},
		"{snapshotClass: fast, offlineExpansion: false}":                         {offers: offers{"snapshot": true}, class: "fast", onlyOnline: true},
		"DriverInfo: {Name: a}\nSnapshotClass: {FromName: true}":                 {offers: none},
		"DriverInfo: {Capabilities: {pvcDataSource: true, nodeExpansion: true}}": {offers: offers{"clone": true, "snapshot": false, "expansion": true}},
		"DriverInfo: {Capabilities: {controllerExpansion: true, offlineExpansion: false}}": {
			offers: offers{"clone": false, "snapshot": false, "expansion": true}, onlyOnline: true,
		},
		"DriverInfo: {Capabilities: {controllerExpansion: true, offlineExpansion: false, onlineExpansion: false}}": {offers: none, onlyOnline: true},
		"DriverInfo: {Capabilities: {pvcDataSource: true}}\nclone: false":                                          {offers: none},
		snapshots: {offers: noWordOnSnapshots},
		snapshots + "SnapshotClass: {FromName: true, Stray: 1}":    {offers: onlySnapshots},
		snapshots + "SnapshotClass: {FromExistingClassName: fast}": {offers: onlySnapshots, class: "fast"},
		snapshots + "SnapshotClass: {FromFile: absent.yaml}":       {offers: noWordOnSnapshots, isNote: true},
		snapshots + "SnapshotClass: [anything]":                    {offers: noWordOnSnapshots, isNote: true},
	} {
		g := gomega.NewWithT(t)
		got, err := read(t, text)
		g.Expect(err).NotTo(gomega.HaveOccurred(), text)
		g.Expect(got.Offers).To(gomega.Equal(want.offers), text)
		g.Expect(got.SnapshotClass).To(gomega.Equal(want.class), text)
		g.Expect([]bool{got.ExpandsOnlyOnline, len(got.Notes) > 0}).To(gomega.Equal([]bool{want.onlyOnline, want.isNote}), text)
	}
}

func TestASnapshotClassFromAFileGivesItsParameters(t *testing.T) {
	g := gomega.NewWithT(t)
	t.Chdir(t.TempDir())
	g.Expect(os.WriteFile("class.yaml", []byte("kind: VolumeSnapshotClass\ndriver: a\nparameters: {tier: 2}\n"), 0o644)).To(gomega.Succeed())
	g.Expect(os.WriteFile("d.yaml", []byte("DriverInfo: {Capabilities: {snapshotDataSource: true}}\nSnapshotClass: {FromFile: class.yaml}"), 0o644)).To(gomega.Succeed())
	g.Expect(Read("d.yaml")).To(gomega.HaveField("SnapshotParameters", map[string]string{"tier": "2"}))
}
