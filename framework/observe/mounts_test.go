package observe

import (
	"context"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/cluster"
)

func TestAVolumeThatWasNeverMountedIsToldFromOneThatWas(t *testing.T) {
	const table = `1 0 0:1 / / rw,relatime - overlay overlay rw,lowerdir=/a
2 1 254:0 /lib/kubelet/pods/u/volumes/kubernetes.io~csi/pvc-1/mount /bare rw,relatime - ext4 /dev/vda rw
3 1 254:0 /lib/kubelet/pods/u/volumes/kubernetes.io~csi/pvc-1/mount/sub /bare-sub-path rw - ext4 /dev/vda rw
4 1 254:0 /lib/kubelet/plugins/kubernetes.io/csi/d.example/0a1b/globalmount /bare-stage rw - ext4 /dev/vda rw
5 1 254:0 /lib/csi-hostpath-data/7 /bound ro,relatime shared:1 master:2 - ext4 /dev/vda rw,discard
6 1 0:52 / /fuse rw,nosuid - fuse.rclone  rw,user_id=0,allow_other
`
	var shell Shell = func(context.Context, []string) (cluster.Output, error) { return cluster.Output{Stdout: table}, nil }
	g := gomega.NewWithT(t)
	mounts, err := shell.Mounts(t.Context())
	g.Expect(err).NotTo(gomega.HaveOccurred())
	for path, bare := range map[string]bool{"/bare": true, "/bare-sub-path": true, "/bare-stage": true, "/bound": false, "/fuse": false} {
		g.Expect(mounts).To(gomega.HaveKey(path))
		g.Expect(mounts[path].IsBare()).To(gomega.Equal(bare), path)
	}
	g.Expect(mounts["/bound"]).To(gomega.Equal(Mount{Root: "/lib/csi-hostpath-data/7", Type: "ext4", Options: "ro,relatime,discard"}))
	g.Expect(mounts["/"].Options).To(gomega.Equal("rw,relatime"))
	g.Expect(mounts["/fuse"]).To(gomega.Equal(Mount{Root: "/", Type: "fuse.rclone", Options: "rw,nosuid,user_id=0,allow_other"}))
}
