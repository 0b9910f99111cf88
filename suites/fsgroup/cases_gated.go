package fsgroup

import (
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// These cases are about volumes and fields that some versions have only behind a feature gate.

func imageCases() []experiment {
	image := volume{Kind: "image"}
	return []experiment{
		{
			ID: "image-volume/fs-group", Summary: "An image volume keeps the owners and modes of its image, despite fsGroup.",
			Rule: ownership.ImageNotWalked, Volume: image, Steps: []step{mountAs(fsGroup)},
			Literal: results.Facts{"read etc/group": "allowed"},
		},
		{
			ID: "image-volume/as-root", Summary: "Not even root can write to an image volume.",
			Rule: ownership.ImageNotWalked, Volume: image, Steps: []step{{Pod: &pod{FSGroup: new(int64(fsGroup)), RunAsUser: new(int64(0))}}},
			Literal: results.Facts{"write etc/group": "denied", "new file": "denied"},
		},
	}
}

func credentialCases() (table []experiment) {
	for _, from := range []ownership.Plugin{fromTrustBundle, fromCertificate} {
		id := either(from == fromTrustBundle, "trust-bundle", "pod-certificate")
		add := func(suffix, outcome string, p pod, file string) {
			table = append(table, experiment{
				ID: "credential/" + id + suffix, Summary: "A projected " + string(from) + " " + outcome + ".",
				Rule: ownership.TokenOwner, Volume: volume{Kind: "projected", Items: []item{{Path: "pem", From: from}}}, Steps: []step{{Pod: &p}},
				Literal: results.Facts{"file ..timestamp/pem": file},
			})
		}
		add("", "is closed to all but root and the fsGroup", pod{FSGroup: new(int64(fsGroup))}, "0:2000 0640")
		add("/no-fs-group", "is open to all where the pod has neither fsGroup nor one user", pod{}, "0:0 0644")
		add("/run-as-user", "belongs to the pod's one user alone", pod{RunAsUser: new(int64(defaultUser))}, "1001:0 0600")
	}
	return table
}

func ownerAndModeCases() []experiment {
	closed := volume{Kind: "empty-dir", Mode: &fileMode{0o700}}
	inMemory := closed
	inMemory.InMemory = true
	key := volume{Kind: "secret", DefaultMode: &fileMode{0o400}, DefaultUser: new(int64(defaultUser))}
	return []experiment{
		{
			ID: "empty-dir-mode/no-fs-group", Summary: "An emptyDir with mode 0700 is root's alone.",
			Rule: ownership.EmptyDirMode, Volume: closed, Steps: []step{mountPlain()}, Literal: results.Facts{"root": "0:0 0700", "new file": "denied"},
		},
		{
			ID: "empty-dir-mode/fs-group", Summary: "fsGroup opens an emptyDir with mode 0700 to the group, and not to others.",
			Rule: ownership.EmptyDirMode, Volume: closed, Steps: []step{mountAs(fsGroup)}, Literal: results.Facts{"root": "0:2000 2770"},
		},
		{
			ID: "empty-dir-mode/memory", Summary: "An emptyDir in memory is open to all, although it has mode 0700.",
			Rule: ownership.EmptyDirModeHidden, Volume: inMemory, Steps: []step{mountPlain()}, Literal: results.Facts{"root": "0:0 1777"},
		},
		{
			ID: "volume-user/no-fs-group", Summary: "With defaultUser, a user who is not root can read a secret of mode 0400, and needs no fsGroup.",
			Rule: ownership.VolumeUser, Volume: key, Steps: []step{mountPlain()}, Literal: results.Facts{"file ..timestamp/key": "1001:0 0400", "read key": "allowed"},
		},
		{
			ID: "volume-user/fs-group", Summary: "With defaultUser, fsGroup still opens a secret of mode 0400 to the group.",
			Rule: ownership.VolumeUser, Volume: key, Steps: []step{mountAs(fsGroup)}, Literal: results.Facts{"file ..timestamp/key": "1001:2000 0440"},
		},
		{
			ID: "volume-user/item", Summary: "An item's user comes before defaultUser, and that before runAsUser, for a token too.",
			Rule: ownership.VolumeUser, Steps: []step{{Pod: &pod{RunAsUser: new(int64(defaultUser))}}},
			Volume: volume{Kind: "projected", DefaultUser: new(int64(seedUser)), Items: []item{
				{Path: "token", From: fromToken}, {Path: "ca.crt", From: ownership.ConfigMap, User: new(int64(defaultUser))},
			}},
			Literal: results.Facts{"file ..timestamp/token": "999:0 0600", "file ..timestamp/ca.crt": "1001:0 0644", "read token": "denied"},
		},
	}
}
