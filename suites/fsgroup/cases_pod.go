package fsgroup

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

// These cases are about a pod's other settings, beside fsGroup.

func processCases() []experiment {
	// In the stock BusyBox image only root has a group: wheel, which is 10.
	asRoot := func(policy corev1.SupplementalGroupsPolicy) []step {
		return []step{{Pod: &pod{FSGroup: new(int64(fsGroup)), SupplementalGroups: []int64{otherGroup}, RunAsUser: new(int64(0)), GroupsPolicy: policy}}}
	}
	shared := seed(root(seedGroup, 0o770), regular("data", seedGroup, 0o660))
	return []experiment{
		{
			ID: "groups-policy/merge", Summary: "With supplementalGroupsPolicy Merge, the process has a group from the image that the pod never names.",
			Rule: ownership.GroupsMerged, Volume: emptyDir, Steps: asRoot(corev1.SupplementalGroupsPolicyMerge),
		},
		{
			ID: "groups-policy/strict", Summary: "With supplementalGroupsPolicy Strict, the process has only the groups that the pod names.",
			Rule: ownership.GroupsStrict, Volume: emptyDir, Steps: asRoot(corev1.SupplementalGroupsPolicyStrict),
			Literal: results.Facts{"groups of the process": "0 2000 3000"},
		},
		{
			ID: "groups/run-as-group", Summary: "runAsGroup opens a volume of that group and is the group of new files, but changes none.",
			Rule: ownership.RunAsGroup, Volume: csiFile, Steps: []step{shared, {Pod: &pod{RunAsGroup: new(int64(seedGroup))}}},
			Literal: results.Facts{"root": "0:1000 0770", "new file": "1001:1000 0644"},
		},
		{
			ID: "groups/run-as-group-and-fs-group", Summary: "With runAsGroup as well, new files get fsGroup, because the walk leaves setgid.",
			Rule: ownership.RunAsGroup, Volume: csiFile, Steps: []step{shared, {Pod: &pod{FSGroup: new(int64(fsGroup)), RunAsGroup: new(int64(seedGroup))}}},
			Literal: results.Facts{"new file": "1001:2000 0644"},
		},
	}
}

func initCases() []experiment {
	withInit := step{Pod: &pod{FSGroup: new(int64(fsGroup)), InitContainer: true}}
	return []experiment{
		{
			ID: "init/chown", Summary: "An init container that runs as root opens a hostPath PV, which fsGroup does not.",
			Rule: ownership.InitAfterWalk, Volume: volume{Kind: "host-path-pv"},
			Steps:   []step{seed(), withInit.writing(root(fsGroup, 0o2770), regular("data", fsGroup, 0o660))},
			Literal: results.Facts{"write data": "allowed", "dir sub": "0:1000 0700"},
		},
		{
			ID: "init/closed-file", Summary: "A file that an init container writes as root with mode 0600 is closed to the user, despite fsGroup.",
			Rule: ownership.InitAfterWalk, Volume: emptyDir, Steps: []step{withInit.writing(regular("data", fsGroup, 0o600))},
			Literal: results.Facts{"read data": "denied"},
		},
		{
			ID: "init/token", Summary: "An init container that runs as root leaves a token root's, and open to all, although the others have one runAsUser.",
			Rule: ownership.TokenOwner, Volume: token(nil), Steps: []step{{Pod: &pod{RunAsUser: new(int64(defaultUser)), InitContainer: true}}},
			Literal: results.Facts{"file ..timestamp/token": "0:0 0644"},
		},
	}
}

// userNamespaceCases have root write in a user namespace. An ordinary pod then shows what that is on the node's disk.
func userNamespaceCases() []experiment {
	plain, grouped := step{Pod: &pod{HostUsers: new(false)}}, step{Pod: &pod{FSGroup: new(int64(fsGroup)), HostUsers: new(false)}}
	inDirectory := csiFile
	inDirectory.Driver.Backing = storage.BackingDirectory
	var table []experiment
	for _, v := range []struct {
		id, words string
		volume    volume
	}{
		{"empty-dir", "an emptyDir", emptyDir},
		{"empty-dir-memory", "an emptyDir in memory", memoryEmptyDir},
		{"config-map", "a configMap", volume{Kind: "config-map"}},
		{"secret", "a secret", volume{Kind: "secret"}},
		{"downward-api", "a downwardAPI volume", volume{Kind: "downward-api"}},
		{"token", "a service account token", token(nil)},
		{"host-path", "a hostPath", volume{Kind: "host-path"}},
		{"local", "a local PV", local},
		{"csi", "a CSI volume", inDirectory},
	} {
		add := func(suffix, with string, s step) {
			e := experiment{
				ID: "user-namespace/" + v.id + suffix, Summary: "With hostUsers: false and " + with + ", " + v.words + " has the owners that it has in any pod.",
				Rule: ownership.UserNamespaceSameIDs, Volume: v.volume, Steps: []step{s},
			}
			if v.volume.isStored() {
				e.Steps = []step{seed(), s.writing(regular("written", otherGroup, 0o640).ownedBy(defaultUser)), mountPlain()}
				e.Literal = results.Facts{"pod 2: file written": "1001:3000 0640"}
			}
			table = append(table, e)
		}
		add("", "fsGroup", grouped)
		add("/no-fs-group", "no fsGroup", plain)
	}
	return append(table, experiment{
		ID: "user-namespace/nfs", Summary: "With hostUsers: false, a pod with an NFS volume does not start.",
		Rule: ownership.UserNamespaceNoNFS, Volume: csiFile.onNFS(), Steps: []step{{Pod: plain.Pod, MayBlock: true}},
		Literal: results.Facts{"start": "StartError: the volume takes no id-mapped mount"},
	})
}
