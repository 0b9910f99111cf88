package report

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/report/runs"
)

// results.json does not hold a case's inputs, so these tables place each case by its id, which never changes.

// applied matches a value in which the cases' fsGroup shows.
var applied = regexp.MustCompile(`^(walked|\d+:2000 |yes)`)

// onVolume words one look at the case's volume.
func onVolume(id string, look facts.Look, word func(facts.Volume) string) probe {
	// Most versions observe the same, and reading facts is slow.
	volumes := map[uint64]facts.Volume{}
	return probe{"fsgroup/" + id, func(c *results.Case) string {
		key := fingerprint(c.Observed)
		v, known := volumes[key]
		if !known {
			v = facts.Volumes(c.Observed)[look]
			volumes[key] = v
		}
		if _, listed := v.Tree[ownership.Root]; !listed {
			return cmp.Or(when(v.Start == facts.PodBlocked || v.Start == facts.PodNotMapped, "no start"), results.Absent)
		}
		return word(v)
	}}
}

func (m *matrix) volumes() section {
	var rows []probedRow
	for _, v := range []struct{ name, id, with string }{
		{name: "emptyDir", id: "empty-dir"},
		{name: "emptyDir in Memory", id: "empty-dir-memory"},
		{name: "configMap", id: "config-map"},
		{name: "secret", id: "secret"},
		{name: "downwardAPI", id: "downward-api"},
		{name: "projected", id: "projected"},
		{name: "serviceAccountToken", id: "token"},
		{name: "hostPath", id: "host-path"},
		{name: "hand-made hostPath PV", id: "host-path-pv"},
		{name: "dynamic hostPath PV", id: "host-path-class"},
		{name: "nfs", id: "nfs"},
		{name: "hand-made nfs PV", id: "nfs-pv"},
		{name: "hand-made local PV", id: "local"},
		{name: "hand-made CSI PV", id: "csi-static", with: "policy/file/no-fs-type/rwo"},
		{name: "dynamic CSI PV", id: "csi-dynamic"},
		{name: "ephemeral CSI claim", id: "ephemeral"},
		{name: "inline CSI", id: "csi-inline", with: "policy/file/no-fs-type/inline"},
		{name: "hand-made CSI PV on NFS", id: "csi-nfs-static"},
		{name: "dynamic CSI PV on NFS", id: "csi-nfs-dynamic"},
		{name: "inline CSI on NFS", id: "csi-nfs-inline"},
	} {
		before, after, first := "volume/"+v.id+"/no-fs-group", cmp.Or(v.with, "volume/"+v.id), facts.Look{}
		rows = append(rows, probedRow{[]string{v.name}, []probe{
			onVolume(before, first, rootOf), onVolume(before, first, fileOf), onVolume(before, first, writes),
			onVolume(after, first, func(v facts.Volume) string {
				return cmp.Or(when(v.Change != nil && v.Change.Root == facts.Untouched, untouched), rootOf(v))
			}),
			onVolume(after, first, func(v facts.Volume) string {
				return cmp.Or(when(v.Change != nil && v.Change.Contents == facts.Untouched, untouched), fileOf(v))
			}),
			onVolume(after, first, writes),
		}})
	}
	return m.behaviour(section{
		ID: "volumes", Name: "Volumes", Title: "What does fsGroup 2000 do to each type of volume?",
		Header: []string{"volume", "root before", "file before", "write before", "root after", "file after", "write after"},
		Key: nonEmpty(
			`"0:2000 2775" is owner 0, group 2000 and mode 775. A mode's leading 2 is setgid, which gives new files the group; 1 is sticky, and 3 is both. `+
				`"Before" is a pod without fsGroup. "Write" is whether a user who is not root can.`,
			m.servedBy(rows, "The CSI rows have fsGroupPolicy File.")),
	}, applied, rows)
}

var untouched = facts.Untouched.String()

func rootOf(v facts.Volume) string { return v.Tree[ownership.Root].String() }

// fileOf is the file that the user tried. The kubelet keeps a configMap's or a secret's in a hidden directory.
func fileOf(v facts.Volume) string {
	for _, path := range []string{ownership.Generation + "/" + v.Probe, v.Probe} {
		if entry, exists := v.Tree[path]; exists {
			return entry.String()
		}
	}
	return cmp.Or(when(len(v.Tree) == 1, "(empty)"), results.Absent)
}

func writes(v facts.Volume) string {
	switch creates := v.Create == facts.Allowed; {
	case v.Create == "":
		return results.Absent
	case creates && (v.Write == facts.Allowed || v.Probe == ""):
		return "yes"
	case creates:
		return "new files"
	case v.Write == facts.Allowed:
		return "old files"
	}
	return "no"
}

// walked is what became of the volume as a whole.
func walked(v facts.Volume) string {
	switch {
	case v.Change == nil:
		return results.Absent
	case v.Change.Any() == facts.Untouched:
		return untouched
	case v.Change.Contents == facts.Untouched:
		return "root only"
	case v.Change.Contents&facts.GroupChanged != 0:
		return "walked"
	}
	return "altered"
}

// servedBy names the CSI drivers behind the rows, since a stand-in shows nothing of the driver that it replaces.
func (m *matrix) servedBy(rows []probedRow, sentence string) string {
	drivers := gather(m, func(version *runs.Column) (names []string) {
		for _, row := range rows {
			for _, p := range row.probes {
				if c := version.Record(p.id); c != nil && c.Ran() && c.Driver != "none" {
					names = append(names, c.Driver)
				}
			}
		}
		return nonEmpty(names...)
	})
	return when(len(drivers.keys) > 0, list(" ", sentence, "Served by: "+strings.Join(drivers.keys, ", ")+"."))
}

func (m *matrix) policies() section {
	var rows []probedRow
	for _, policy := range [][2]string{
		{"File", "file"}, {"None", "none"}, {"ReadWriteOnceWithFSType", "rwo-with-fs-type"}, {"(omitted)", "omitted"}, {"(no CSIDriver)", "no-csi-driver"},
	} {
		for _, fsType := range [][2]string{{"set", "fs-type"}, {"unset", "no-fs-type"}} {
			probes := lists.Map([]string{"rwo", "rwop", "rwx", "rox", "rwx-rwo", "rwx-rox", "inline"}, func(modes string) probe {
				return onVolume("policy/"+policy[1]+"/"+fsType[1]+"/"+modes, facts.Look{}, walked)
			})
			rows = append(rows, probedRow{[]string{policy[0], fsType[0]}, probes})
		}
	}
	return m.behaviour(section{
		ID: "policies", Name: "Policies", Title: "Which CSI volumes does each fsGroupPolicy change?",
		Header: []string{"fsGroupPolicy", "fsType", "RWO", "RWOP", "RWX", "ROX", "RWX+RWO", "RWX+ROX", "inline"},
		Key: nonEmpty(list(" ", `"Walked": the kubelet went through every file, and gave it the group. `+
			"The columns are the PV's access modes: ReadWriteOnce, ReadWriteOncePod, ReadWriteMany, ReadOnlyMany.", m.servedBy(rows, ""))),
	}, applied, rows)
}

func (m *matrix) roots() section {
	word := func(v facts.Volume) string {
		return walked(v) + when(v.Read == facts.Denied, ", files unreadable")
	}
	both := func(state, id string, pod int) probedRow {
		return probedRow{[]string{state}, lists.Map([]string{"always", "on-root-mismatch"}, func(policy string) probe {
			return onVolume("second-mount/"+policy+"/"+id, facts.Look{Pod: pod}, word)
		})}
	}
	// Always does not look at the root, so not every state has a case for it.
	once := func(state, always, onMismatch string) probedRow {
		return probedRow{[]string{state}, []probe{onVolume(always, facts.Look{}, word), onVolume("on-root-mismatch/"+onMismatch, facts.Look{}, word)}}
	}
	return m.behaviour(section{
		ID: "roots", Name: "OnRootMismatch", Title: "When does OnRootMismatch skip the walk?",
		Header: []string{"the volume's root", "Always", "OnRootMismatch"},
		Key: []string{"The files under the root have another group. OnRootMismatch looks only at the root, so where it skips the walk " +
			"they can stay closed to the pod."},
	}, applied, []probedRow{
		both("has another group, at the first mount", "changed-group", 1),
		both("has the last pod's fsGroup, not this one's", "changed-group", 2),
		once("has the group, but no setgid (0770)", "", "no-setgid"),
		once("has the group, but not all of 0770 (2750)", "", "no-group-write"),
		once("matches: the group, setgid and 0770 (2770)", "always/matching-root", "match-2770"),
		both("matches since the last pod's walk", "tampered", 2),
	})
}
