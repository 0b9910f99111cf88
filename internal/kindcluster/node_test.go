package kindcluster

import "testing"

func TestNFSObstacle(t *testing.T) {
	for message, want := range map[string]string{
		"mount: /mnt: unknown filesystem type 'nfs4'.":                                  "its kernel has no NFS client",
		"mount: /mnt: permission denied.":                                               "a rootless engine may not mount NFS",
		"mount: /mnt: fsconfig() failed: NFS: mount program didn't pass remote address": "",
		"mount: /mnt: bad option; for several filesystems you might need a helper":      "",
	} {
		if got := nfsObstacle(message); got != want {
			t.Errorf("%s: got %q, want %q", message, got, want)
		}
	}
}
