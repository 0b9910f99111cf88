package ownership

import (
	"testing"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

func TestALaterMountOptionOverridesAnEarlier(t *testing.T) {
	g := gomega.NewWithT(t)
	g.Expect(ReadMountOptions([]string{"noatime,ro", "bsdgroups"})).To(gomega.Equal(MountOptions{MountedReadOnly: true, InheritsGroup: true}))
	g.Expect(ReadMountOptions([]string{"ro", "grpid", "rw,nogrpid"})).To(gomega.BeZero())
	g.Expect(ReadMountOptions([]string{"errors=remount-ro"})).To(gomega.BeZero())
}

func TestMountOptionsAndANewDisk(t *testing.T) {
	g, kubelet := gomega.NewWithT(t), version.MajorMinor(1, 34)
	mounted := func(fsType string, options ...string) Tree {
		pv := corev1.PersistentVolumeSpec{MountOptions: options, PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{}}}
		return Mount(kubelet, always, VolumeOf(nil, &corev1.PersistentVolume{Spec: pv}, nil), NewFileSystem(fsType)).Tree
	}
	g.Expect(mounted("ext4")).To(gomega.Equal(Tree{Root: dir(2000, 0o2775), "lost+found": dir(2000, 0o2770)}))
	g.Expect(mounted("xfs", "ro")).To(gomega.Equal(Tree{Root: dir(0, 0o755)}))

	created, _ := NewProcess(Pod{}, 1001, 1001, 1000).Create(Tree{Root: dir(1000, 0o770)}, MountOptions{InheritsGroup: true})
	g.Expect(created.String()).To(gomega.Equal("1001:1000 0644"))
}
