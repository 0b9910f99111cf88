package provisioners

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestEveryEntryIsWholeAndCanBeFound(t *testing.T) {
	for _, p := range All() {
		for problem, found := range map[string]bool{
			"lacks a title, its storage or its plugin": p.Title == "" || p.Makes == "" || p.Plugin == "",
			"lacks a version or a file of its source":  !strings.HasPrefix(p.Source.Version, "v") || len(p.Source.Files) == 0,
			"has facts of CSI, and is no CSI driver":   p.Plugin != csi && (p.Policy != "" || p.FSType != "" || p.TakesGroup()),
			"walks without being handed the group":     len(p.WalksOver) > 0 && !p.TakesGroup(),
			"is hidden by an earlier name":             Named(p.Name).Title != p.Title,
			"shares a class name":                      slices.ContainsFunc(p.Classes, func(class string) bool { return OfClass(class).Name != p.Name }),
		} {
			if found {
				t.Errorf("%s %s", p.Name, problem)
			}
		}
	}
	for class := range classParameters {
		if !OfClass(class).Known() {
			t.Errorf("class %s has parameters and no provisioner", class)
		}
	}
}

func TestNamed(t *testing.T) {
	for name, want := range map[string]string{
		"ebs.csi.aws.com": "Amazon EBS", "rook-ceph.rbd.csi.ceph.com": "Ceph RBD", "openshift-storage.cephfs.csi.ceph.com": "CephFS",
		"cluster.local/shared-nfs-subdir-external-provisioner": "NFS subdir provisioner", "my.ebs.csi.aws.com": "", "": "",
	} {
		if got := Named(name); got.Title != want || got.Known() != (want != "") {
			t.Errorf("%q is %q, want %q", name, got.Title, want)
		}
	}
}

func TestAClassNameTellsWhetherItsDriverWalks(t *testing.T) {
	for class, want := range map[string]bool{"azureblob-nfs-premium": true, "azureblob-fuse-premium": false, "azurefile-csi": false, "nfs-csi": false} {
		p := OfClass(class)
		if got := p.Walks(p.Class(class).Parameters["protocol"]); got != want || !p.Known() {
			t.Errorf("%s, of %q: walks %t, want %t", class, p.Name, got, want)
		}
	}
}

func TestUsual(t *testing.T) {
	for mode, want := range map[corev1.PersistentVolumeAccessMode][]Storage{
		corev1.ReadWriteOnce: {Disk, Disk, Disk, Directory}, corev1.ReadWriteMany: {Share, Share, Share, Share},
	} {
		got := Usual([]corev1.PersistentVolumeAccessMode{mode})
		if !slices.EqualFunc(got, want, func(p Provisioner, makes Storage) bool { return p.Makes == makes }) {
			t.Errorf("%s: got %v, want %v", mode, got, want)
		}
	}
}

func TestWhichDriversServeOnlyNFS(t *testing.T) {
	for driver, want := range map[string]bool{
		"efs.csi.aws.com": true, "nfs.manila.csi.openstack.org": true, "org.democratic-csi.nfs": true,
		"file.csi.azure.com": false, "unionfs.csi.test": false, "": false,
	} {
		if ServesOnlyNFS(driver) != want {
			t.Errorf("%q: want %t", driver, want)
		}
	}
}
