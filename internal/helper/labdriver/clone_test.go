//go:build unix

package labdriver

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/onsi/gomega"
)

func TestACloneKeepsModesAndItsRootUnlessToldOtherwise(t *testing.T) {
	g := gomega.NewWithT(t)
	d, share := testDriver(t)
	source, err := d.CreateVolume(t.Context(), createRequest(nil))
	must(t, err)
	const rootMode = fs.ModeDir | fs.ModeSticky | 0o710
	must(t, os.WriteFile(filepath.Join(share, "pv/data"), []byte("text"), 0o600))
	must(t, os.Symlink("data", filepath.Join(share, "pv/alias")))
	must(t, os.Chmod(filepath.Join(share, "pv"), rootMode))
	cloneOf := func(id, name, resets string) error {
		request := createRequest(map[string]string{"cloneResetsRoot": resets})
		request.Name, request.VolumeContentSource = name, &csi.VolumeContentSource{
			Type: &csi.VolumeContentSource_Volume{Volume: &csi.VolumeContentSource_VolumeSource{VolumeId: id}},
		}
		_, err := d.CreateVolume(t.Context(), request)
		return err
	}
	for _, resets := range []string{"false", "false", "true"} {
		must(t, cloneOf(source.GetVolume().GetVolumeId(), resets, resets))
		g.Expect(os.ReadFile(filepath.Join(share, resets, "alias"))).To(gomega.BeEquivalentTo("text"))
		g.Expect(os.Stat(filepath.Join(share, resets, "data"))).To(gomega.HaveField("Mode()", fs.FileMode(0o600)))
	}
	g.Expect(os.Stat(filepath.Join(share, "false"))).To(gomega.HaveField("Mode()", rootMode))
	g.Expect(os.Stat(filepath.Join(share, "true"))).NotTo(gomega.HaveField("Mode()", rootMode))
	g.Expect(cloneOf(source.GetVolume().GetVolumeId(), "pv", "")).NotTo(gomega.Succeed(), "a clone over its source")
	g.Expect(cloneOf("another's", "other", "")).NotTo(gomega.Succeed())
}
