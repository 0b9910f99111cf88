package fsgroup

import (
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// These cases are about how the node mounts a volume: from which file system, with which options, and with what inside it.

var fileSystems = []string{"ext4", "xfs"}

func onDisk(fileSystem string, options ...string) volume {
	return volume{Kind: "local", FileSystem: fileSystem, MountOptions: options}
}

func diskCases() (table []experiment) {
	for _, fs := range fileSystems {
		disk, opened := onDisk(fs), results.Facts{"root": "0:2000 2775", "new file": "1001:2000 0644"}
		if fs == "ext4" {
			opened["dir lost+found"] = "0:2000 2770"
		}
		table = append(table,
			experiment{
				ID: "block/" + fs + "/no-fs-group", Summary: "Without fsGroup, only root can write to a new " + fs + " disk.",
				Rule: ownership.NewDisk, Volume: disk, Steps: []step{mountPlain()}, Literal: results.Facts{"root": "0:0 0755", "new file": "denied"},
			},
			experiment{
				ID: "block/" + fs + "/new", Summary: "fsGroup opens a new " + fs + " disk, and whatever mkfs has put on it.",
				Rule: ownership.NewDisk, Volume: disk, Steps: []step{mountAs(fsGroup)}, Literal: opened,
			},
			experiment{
				ID: "block/" + fs + "/walk", Summary: "Files on an " + fs + " disk are walked as in a directory, and keep setuid.",
				Rule: ownership.LocalWalked, Volume: disk, Steps: walked(regular("setuid", seedGroup, 0o4700), symlink("link", "data")),
				Literal: results.Facts{"file setuid": "0:2000 4760"},
			},
			experiment{
				ID: "block/" + fs + "/on-root-mismatch", Summary: "OnRootMismatch skips an " + fs + " disk whose root matches, although it is mounted anew.",
				Rule: ownership.RootMatches, Volume: disk, Steps: []step{seedMatching(), mountOnMismatch()}, Literal: results.Facts{"file data": "0:1000 0600"},
			})
	}
	return table
}

func mountOptionCases() []experiment {
	table := []experiment{
		{
			ID: "mount-options/ro/ext4", Summary: "With the mount option ro, the pod starts on a disk that the walk could not change.",
			Rule: ownership.OptionReadOnly, Volume: onDisk("ext4", "ro"), Steps: []step{mountAs(fsGroup)}, Literal: results.Facts{"root": "0:0 0755"},
		},
		{
			ID: "mount-options/ro/directory", Summary: "With the mount option ro, the walk changes nothing in a local directory, although the pod may still be able to write.",
			Rule: ownership.OptionReadOnly, Volume: onDisk("", "ro"), Steps: walked(root(fsGroup, 0o770), regular("data", fsGroup, 0o660)),
			Literal: results.Facts{"root": "0:2000 0770"},
		},
		{
			ID: "mount-options/nosuid", Summary: "nosuid, nodev, noexec and noatime change nothing about the walk, which keeps setuid.",
			Rule: ownership.WalkSpecialBits, Volume: onDisk("ext4", "nosuid", "nodev", "noexec", "noatime"), Steps: walked(regular("setuid", seedGroup, 0o4700)),
			Literal: results.Facts{"file setuid": "0:2000 4760"},
		},
	}
	for _, fs := range fileSystems {
		table = append(table, experiment{
			ID: "mount-options/grpid/" + fs, Summary: "With the mount option grpid, a new file on " + fs + " gets its directory's group, without fsGroup or setgid.",
			Rule: ownership.OptionInheritsGroup, Volume: onDisk(fs, "grpid"),
			Steps:   []step{seed(root(seedGroup, 0o770)), {Pod: &pod{SupplementalGroups: []int64{seedGroup}}}},
			Literal: results.Facts{"root": "0:1000 0770", "new file": "1001:1000 0644"},
		})
	}
	return table
}

func submountCases() []experiment {
	nested, open := volume{Kind: "host-path", Submount: true}, seed(root(0, 0o777), directory("sub", 0, 0o777), regular("sub/data", 0, 0o666))
	readOnly := step{Pod: inGroup(fsGroup), Mount: mount{ReadOnly: true}}
	recursive := step{Pod: inGroup(fsGroup), Mount: mount{ReadOnly: true, RecursiveReadOnly: true}}
	return []experiment{
		{
			ID: "image-volume/read-only-submount", Summary: "A pod writes through a readOnly mount of a hostPath, to a file system that is mounted inside it.",
			Rule: ownership.SubmountWritable, Volume: nested, Steps: []step{open, readOnly}, Probe: "sub/data",
			Literal: results.Facts{"write sub/data": "allowed", "new file": "denied"},
		},
		{
			ID: "image-volume/recursive-read-only", Summary: "With recursiveReadOnly, a file system inside a hostPath is read-only too.",
			Rule: ownership.RecursiveReadOnly, Volume: nested, Steps: []step{open, recursive}, Probe: "sub/data",
			Literal: results.Facts{"read sub/data": "allowed", "write sub/data": "denied"},
		},
		{
			ID: "image-volume/recursive-read-only/walked", Summary: "recursiveReadOnly does not stop the walk of a local PV.",
			Rule: ownership.RecursiveReadOnly, Volume: local, Steps: []step{seed(), recursive},
			Literal: results.Facts{"file data": "0:2000 0660", "write data": "denied"},
		},
	}
}
