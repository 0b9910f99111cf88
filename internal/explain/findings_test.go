package explain_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/internal/explain"
	"github.com/podproof/podproof/internal/explain/finding"
)

func headings(answer explain.Answer) string {
	return strings.Join(lists.Map(answer.Findings, func(f finding.Finding) string { return fmt.Sprint(f.Severity, " ", f.Check) }), ", ")
}

// secured is a spec with the settings in its securityContext, whose volume data has the source.
func secured(settings, source string) string {
	return "securityContext: {" + settings + "}, " + mounting + ", volumes: [{name: data, " + source + "}]"
}

const (
	files    = "persistentVolumeClaim: {claimName: files}"
	skipping = "fsGroup: 2000, fsGroupChangePolicy: OnRootMismatch"
)

func TestFindings(t *testing.T) {
	web := func(settings, source string, more ...string) string {
		return deployment("web", strings.Join(append(more, secured(settings, source)), ", "))
	}
	always, sound, user := web("fsGroup: 2000", files), web(skipping, files), web("runAsUser: 1001", files)
	disk, share := pv(rwo, "csi: {driver: ebs.csi.aws.com, fsType: ext4}"), csiPV(rwx, "")
	reading := func(document string) string { return strings.Replace(document, "/data}", "/data, readOnly: true}", 1) }
	running := func(image, document string) string {
		return strings.Replace(document, "{name: app,", "{name: app, image: '"+image+"',", 1)
	}
	db := func(settings string) string { return deployment("db", secured(settings, files)) }
	crashed := func(settings, message string) string {
		return pod(in("web"), secured(settings, files), fmt.Sprintf("phase: Running, containerStatuses: [{name: app, state: {terminated: {exitCode: 1, message: %q}}}]", message))
	}
	stuck := pending(usual+", nodeName: n1", "")
	const chown, denied = "initContainers: [{name: open, command: [chown, '1', /d], volumeMounts: [{name: data}], securityContext: {runAsUser: 0}}]", "mkdir /data/x: permission denied"
	for _, c := range []struct {
		// says matches the first finding's message and fix.
		name, want, says string
		documents        []string
	}{
		{"a disk", "warning slow-walk", "at every start.*OnRootMismatch.*kubectl patch deployment/web.*can stall", []string{always, bound, disk}},
		{"iscsi", "warning slow-walk", "", []string{always, bound, pv(rwo, "iscsi: {}")}},
		{"OnRootMismatch", "", "", []string{sound, bound, disk}},
		{"no class", "warning slow-walk", "holds on Amazon EBS, Google Persistent Disk, Azure Disk, and not on local-path", []string{always, claim("accessModes: [ReadWriteOnce]")}},
		{"no claim", "warning slow-walk", "not at hand", []string{always}},
		{"no class, for a share", "warning slow-walk", "holds on Google Filestore, csi-driver-nfs, and not on Amazon EFS", []string{always, claim("accessModes: [ReadWriteMany]")}},
		{"a class by its name", "warning slow-walk", "if class gp3 is Amazon EBS, as its name suggests", []string{always, claim("storageClassName: gp3")}},
		{"an unknown driver", "info slow-walk", "cannot tell. CSIDriver disk.csi.test is not in the files", []string{always, bound, share}},
		{"a root that is reset", "warning slow-walk", "even under OnRootMismatch.*First set the existing PV to Retain", []string{sound, bound, nfsPV(`mountPermissions: "0777"`)}},
		{"a walk under way", "error slow-walk", "has held a pod up", []string{stuck, bound, disk, event(1, progress, walking)}},
		{"a driver that always walks", "warning slow-walk", "The driver changes.*attribute fsGroupChangePolicy to OnRootMismatch", []string{sound, bound, drivenPV(blob, "protocol: nfs, fsGroupChangePolicy: Always")}},
		{"one that walks once", "", "", []string{always, bound, drivenPV(blob, "protocol: nfs")}},
		{"and holds a pod up", "error slow-walk", "fsGroupChangePolicy to None", []string{stuck, bound, drivenPV(blob, "protocol: nfs"), event(1, "FailedMount", `for volume "pv1" : code = Aborted`)}},
		{"a program with few files", "info slow-walk", "the image's name, valkey, suggests", []string{running("r.test:5000/valkey:8@sha256:0", always), bound, disk}},
		{"its namesake", "warning slow-walk", "takes minutes", []string{running("redis/shop:1", always), bound, disk}},
		{"evidence outranks the name", "error slow-walk", "", []string{running("valkey", stuck), bound, disk, event(1, progress, walking)}},
		{"a second walk", "warning slow-walk", "Init container open runs chown", []string{web("fsGroup: 2000", files, strings.Replace(chown, "chown,", "chown, -R,", 1)), bound, disk}},
		{"a volume that starts empty", "", "", []string{web("fsGroup: 2000", "ephemeral: {volumeClaimTemplate: {spec: {}}}")}},
		{"a driver's socket", "", "", []string{web("fsGroup: 2000", "csi: {driver: csi.spiffe.test}")}},

		{"two causes", "warning fsgroup-ignored", `without an fsType, and also .*only ReadWriteMany.*patch csidriver/disk.csi.test .*--if-policy`, []string{always, bound, share, defaultDriver}},
		{"no fsType", "warning fsgroup-ignored", `without an fsType\.\nGive the volume the fsType.*Retain`, []string{always, bound, csiPV(rwo, ""), defaultDriver}},
		{"policy None", "warning fsgroup-ignored", "is None.*chgrp 2000", []string{always, bound, share, driver("fsGroupPolicy: None")}},
		{"what works on EFS", "warning fsgroup-ignored", "access point", []string{always, bound, drivenPV("efs.csi.aws.com", "")}},
		{"an open directory", "info fsgroup-ignored", "harmless as long as local-path opens", []string{always, claim("storageClassName: fast"), class("rancher.io/local-path", "")}},
		{"the server's group", "info fsgroup-ignored", "supplementalGroups", []string{web("fsGroup: 2000, supplementalGroups: [7]", "nfs: {}")}},
		{"root needs no group", "", "", []string{web("fsGroup: 2000, runAsUser: 0", "nfs: {}")}},
		{"nor does a reader", "", "", []string{reading(web("fsGroup: 2000", "nfs: {}"))}},
		{"an init container opens it", "", "", []string{web("fsGroup: 2000", "nfs: {}", chown)}},
		{"an open share", "info fsgroup-ignored", "Longhorn opens each new share", []string{always, claim("storageClassName: longhorn, accessModes: [ReadWriteMany]")}},
		{"data on a node", "warning fsgroup-ignored", "never changes a hostPath.*chgrp 2000", []string{web("fsGroup: 2000, runAsUser: 1", "hostPath: {path: /srv/shop}")}},
		{"a node's files", "", "", []string{web("fsGroup: 2000, runAsUser: 1", "hostPath: {path: /run}")}},

		{"a crash", "error no-access", `mkdir /data/x: permission denied.*Set fsGroup: 1001 and`, []string{crashed("runAsUser: 1001", denied), bound, disk}},
		{"where fsGroup would not help", "error no-access", "no effect on this volume. Run chgrp 1001", []string{crashed("runAsUser: 1001", denied), bound, pv(rwx, "nfs: {}")}},
		{"a chmod of the root", "error no-access", "Only an owner", []string{crashed(skipping, "chmod /data: Operation not permitted"), bound, disk}},
		{"a closed secret", "error no-access", `\(user 5\) cannot read the files .* 0640\.\nSet fsGroup: 6 in`, []string{web("runAsUser: 5, runAsGroup: 6", "secret: {defaultMode: 0640}")}},
		{"its group is the image's", "warning no-access", "unless its image gives it group 0", []string{web("runAsUser: 5", "secret: {defaultMode: 0640}")}},
		{"group 0 reads it", "", "", []string{web("runAsUser: 5, runAsGroup: 0", "secret: {defaultMode: 0640}")}},
		{"the user is the image's", "", "", []string{web("", "secret: {defaultMode: 0400}")}},
		{"a token is the user's", "", "", []string{web("runAsUser: 5", "projected: {defaultMode: 0400, sources: [{serviceAccountToken: {path: t}}]}")}},
		{"a subPath hides it", "", "", []string{strings.Replace(web("runAsUser: 5", "secret: {items: [{path: a}, {path: b, mode: 0400}]}"), "/data}", "/data, subPath: a}", 1)}},
		{"a new disk", "warning no-access", "while the disk is new", []string{user, bound, disk}},
		{"on the usual classes", "warning no-access", "and not on local-path", []string{user, claim("accessModes: [ReadWriteOnce]")}},
		{"any user but root", "warning no-access", "unless admission adds one", []string{web("runAsNonRoot: true", files), bound, disk}},
		{"a ready pod", "info no-access", "", []string{pod(in("web"), secured("runAsUser: 5", files), "phase: Running, conditions: [{type: Ready, status: 'True'}]"), bound, disk}},
		{"an opened disk", "", "", []string{web("runAsUser: 1001", files, chown), bound, disk}},
		{"a share may be open", "", "", []string{user, bound, nfsPV("")}},
		{"so may a claim that is not at hand", "", "", []string{user}},
		{"a directory that the kubelet makes", "warning no-access", "never changes a hostPath", []string{web("fsGroup: 5, runAsUser: 5", "hostPath: {type: DirectoryOrCreate}")}},
		{"which only an init container sees", "", "", []string{strings.Replace(web("runAsUser: 5", "hostPath: {type: DirectoryOrCreate}"), "containers", "initContainers", 1)}},
		{"which is root's to write", "", "", []string{strings.Replace(web("runAsUser: 5", "hostPath: {type: DirectoryOrCreate}"),
			"containers: [", "containers: [{name: agent, securityContext: {runAsUser: 0}, volumeMounts: [{name: data}]}, ", 1)}},

		{"root's key", "warning mode-widened", `0400 becomes 0440.*Remove fsGroup.*"fsGroup":null`, []string{web("fsGroup: 5, runAsUser: 0", "secret: {defaultMode: 0400}")}},
		{"a key for ssh", "warning mode-widened", "file id_rsa .*install -m 0600", []string{web("fsGroup: 5, runAsUser: 5", "secret: {items: [{path: id_rsa, mode: 0600}]}")}},
		{"the only way to read a key", "info mode-widened", "read it at all", []string{web("fsGroup: 5, runAsUser: 5", "secret: {items: [{path: tls.key, mode: 0400}]}")}},
		{"and any other secret", "", "", []string{web("fsGroup: 5, runAsUser: 5", "secret: {defaultMode: 0400}")}},
		{"open on purpose", "", "", []string{web("fsGroup: 5", "secret: {defaultMode: 0440}")}},
		{"a script", "", "", []string{web("fsGroup: 5", "configMap: {defaultMode: 0700}")}},
		{"a key that is copied", "", "", []string{strings.Replace(web("fsGroup: 5", "secret: {defaultMode: 0400}"), "containers", "initContainers", 1)}},

		{"two groups", "warning shared-volume, warning shared-volume", `shuts out deployment/db \(fsGroup 9\).*set 9 on deployment/web`, []string{sound, db("fsGroup: 9, fsGroupChangePolicy: OnRootMismatch"), bound, nfsPV("")}},
		{"the lower group stays", "warning shared-volume, warning shared-volume", `kubectl patch deployment/web .*"fsGroup":9`, []string{db("fsGroup: 9, fsGroupChangePolicy: OnRootMismatch"), sound, bound, nfsPV("")}},
		{"a database without one", "warning shared-volume", `files that deployment/db keeps.*"supplementalGroups":\[999\]`, []string{sound, db("runAsUser: 999, runAsGroup: 999"), bound, nfsPV("")}},
		{"a backup that only reads", "warning shared-volume", "readOnly: true", []string{reading(sound), db("runAsUser: 999"), bound, nfsPV("")}},
		{"root's files", "info shared-volume", "", []string{sound, db("runAsUser: 0"), bound, nfsPV("")}},
		{"a reader has no files", "", "", []string{sound, reading(db("runAsUser: 999")), bound, nfsPV("")}},
		{"one group", "", "", []string{sound, db(skipping), bound, nfsPV("")}},

		{"fsGroup in a container", "error misplaced-field", `containers\[0\].securityContext.fsGroup.*"fsGroup":7`, []string{deployment("web", "containers: [{name: app, securityContext: {fsGroup: 7}}]")}},
		{"and in the pod too", "warning misplaced-field", "the pod's own fsGroup 2000", []string{deployment("web", grouped+", containers: [{securityContext: {fsGroup: 7}}]")}},
		{"a container's key in the pod", "error misplaced-field", "of each container", []string{deployment("web", "securityContext: {readOnlyRootFilesystem: true}")}},
		{"a misspelling", "error misplaced-field", "Write fsGroupChangePolicy", []string{deployment("web", "securityContext: {fsGroupChangepolicy: Always}")}},
		{"a decimal mode", "error misplaced-field", "refuses mode 644.*0644 in YAML, or 420", []string{web("", "secret: {defaultMode: 644}")}},
		{"NFS in a user namespace", "error misplaced-field", `will not start.*"hostUsers":null`, []string{web("", files, "hostUsers: false"), bound, nfsPV("")}},
		{"in-tree NFS too", "error misplaced-field", "on NFS", []string{web("", "nfs: {}", "hostUsers: false")}},
		{"a class that suggests NFS", "warning misplaced-field", "That holds if class nfs-csi", []string{web("", files, "hostUsers: false"), claim("storageClassName: nfs-csi")}},
		{"a disk in a user namespace", "", "", []string{web(skipping, files, "hostUsers: false"), bound, disk}},
		{"too old for a user namespace", "warning misplaced-field", "drops hostUsers", []string{web("", "nfs: {}", "hostUsers: false"), node("v1.32.0", "")}},
		{"too old for Strict", "warning misplaced-field", "keeps the groups", []string{web("supplementalGroupsPolicy: Strict", "emptyDir: {}"), node("v1.32.0", "")}},
		{"too old for recursiveReadOnly", "warning misplaced-field", "Before 1.31 Kubernetes drops recursiveReadOnly", []string{
			strings.Replace(web("", "emptyDir: {}"), "mountPath:", "readOnly: true, recursiveReadOnly: Enabled, mountPath:", 1), node("v1.30.0", ""),
		}},
		{"the mount option ro", "warning fsgroup-ignored", "mountOptions have ro", []string{web(skipping, files), bound, strings.Replace(disk, "csi:", "mountOptions: [ro], csi:", 1)}},
		{"a mode in memory", "warning misplaced-field", "has no effect", []string{web("", "emptyDir: {medium: Memory, mode: 0700}")}},
		{"a mode on a disk", "", "", []string{web("", "emptyDir: {mode: 0700}")}},
		{"a secret's own user", "", "", []string{web("runAsUser: 5", "secret: {defaultMode: 0400, defaultUser: 5}")}},
		{"another user's trust bundle", "error no-access", "owner 6 and mode 0600", []string{web("runAsUser: 5", "projected: {sources: [{clusterTrustBundle: {path: ca, user: 6}}]}")}},
		{"new enough", "", "", []string{web("supplementalGroupsPolicy: Strict", "emptyDir: {}"), node("v1.33.0", "")}},
		{"Windows", "error misplaced-field", "os.name is windows", []string{web("fsGroup: 2000", files, "os: {name: windows}")}},

		{"DNS, and the worst first", "error dns-host-network, warning slow-walk", "kubectl patch .*ClusterFirstWithHostNet", []string{
			strings.Replace(web("fsGroup: 2000", files, "hostNetwork: true"), "name: app", "name: app, env: [{name: DB_HOST, value: db.shop.svc.cluster.local}]", 1), bound, disk}},
	} {
		t.Run(c.name, func(t *testing.T) {
			g, answer := gomega.NewWithT(t), fromFiles(t, explain.Options{}, c.documents...)
			g.Expect(headings(answer)).To(gomega.Equal(c.want), textOf(t, answer, true))
			g.Expect(headings(fromFiles(t, exposedOnly, c.documents...))).To(gomega.Equal(c.want), "with -A")
			if c.want != "" {
				g.Expect(answer.Findings[0].Message + "\n" + answer.Findings[0].Fix.String()).To(gomega.MatchRegexp("(?s)" + c.says))
				g.Expect(answer.Findings).To(gomega.HaveEach(gomega.HaveField("Fix.Risk", gomega.Not(gomega.BeEmpty()))))
			}
		})
	}
}

func TestAClusterOutranksTheTableAndTheFlag(t *testing.T) {
	g, options := gomega.NewWithT(t), explain.Options{Class: &storagev1.StorageClass{Provisioner: "ebs.csi.aws.com"}}
	// csi-driver-nfs ships the policy File, but without its CSIDriver the default holds.
	g.Expect(headings(apiWith(t, deployment("web", usual), bound, nfsPV("")).explain(t, options, ""))).To(gomega.Equal("warning fsgroup-ignored"))
	answer := apiWith(t, deployment("web", usual), claim("storageClassName: gp3")).explain(t, options, "")
	g.Expect(brief(answer.Pods[0].Volumes[0])).To(gomega.Equal("unknown missing-object StorageClass gp3"))
}

func TestAClusterThatHoldsHostUsersHasItsGate(t *testing.T) {
	answer := apiWith(t, deployment("web", "hostUsers: false, "+secured("", "nfs: {}")), node("v1.32.0", "")).explain(t, explain.Options{}, "")
	gomega.NewWithT(t).Expect(headings(answer)).To(gomega.Equal("error misplaced-field"))
}

func TestAClaimWithoutAClassIsAnsweredForTheUsualOnes(t *testing.T) {
	volume := fromFiles(t, explain.Options{}, deployment("web", secured(skipping, files)), claim("accessModes: [ReadWriteOnce]")).Pods[0].Volumes[0]
	gomega.NewWithT(t).Expect(lists.Map(volume.Usually, func(u explain.Usual) string { return fmt.Sprint(u.Provisioner, " ", u.Action) })).To(gomega.HaveExactElements(
		"ebs.csi.aws.com walk-unless-root-matches", "pd.csi.storage.gke.io walk-unless-root-matches", "disk.csi.azure.com walk-unless-root-matches", "rancher.io/local-path none"))
}

func TestASoundWorkloadGetsOneLine(t *testing.T) {
	g, web := gomega.NewWithT(t), deployment("web", secured(skipping, files))
	g.Expect(textOf(t, fromFiles(t, explain.Options{}, web, bound, nfsPV("")), false)).To(gomega.Equal("ok: deployment/web in shop\n"))
	for proviso, documents := range map[string][]string{
		"if volume data is on one of the usual classes":        {web},
		"as far as can be told: .* volume data is not known":   {web, bound},
		"if its image starts as root: .* disk for volume data": {deployment("web", secured("", files)), claim("storageClassName: gp3")},
		`but it shares claim files with deployment/backup .*`:  {deployment("web", secured("", files)), deployment("backup", usual), bound, nfsPV("")},
	} {
		g.Expect(textOf(t, fromFiles(t, explain.Options{}, documents...), false)).To(gomega.MatchRegexp("(?m)^ok: deployment/web in shop, " + proviso + "$"))
	}
	g.Expect(textOf(t, fromFiles(t, exposedOnly, web), false)).To(gomega.Equal("0 findings in 1 workload.\n"))
	g.Expect(textOf(t, fromFiles(t, explain.Options{}, pending(mounting, waiting("", ""))), false)).To(gomega.HavePrefix("pod web-0 in shop: not fsGroup (scheduling)"))
}

func TestAnAnnotationWithAReasonSilencesOneCheck(t *testing.T) {
	g := gomega.NewWithT(t)
	annotated := func(annotation string) explain.Answer {
		return fromFiles(t, explain.Options{}, strings.Replace(deployment("web", usual), "template: {", "template: {metadata: {annotations: {"+annotation+"}}, ", 1),
			deployment("other", usual), bound, nfsPV(""))
	}
	answer := annotated("ignore.podproof.dev/slow-walk: It holds ten files.")
	g.Expect(answer.Findings).To(gomega.ConsistOf(gomega.HaveField("Workload", "deployment/other")))
	g.Expect(textOf(t, answer, true)).To(gomega.ContainSubstring("silenced: slow-walk on deployment/web in shop: It holds ten files."))
	g.Expect(annotated("ignore.podproof.dev/no-access: x").Findings).To(gomega.HaveLen(2))
	for annotation, note := range map[string]string{`slow-walk: " "`: "until it has a reason", "slowwalk: x": "no such check"} {
		answer := annotated("ignore.podproof.dev/" + annotation)
		g.Expect(answer.Findings).To(gomega.HaveLen(2))
		g.Expect(answer.Notes).To(gomega.ConsistOf(gomega.ContainSubstring(note)))
	}
}

func TestAnUpgradeShowsOnlyWhatChanges(t *testing.T) {
	g := gomega.NewWithT(t)
	differences := func(answer explain.Answer) []string {
		return lists.Map(answer.Differences, func(d explain.Difference) string { return fmt.Sprint(d.Workload, " ", d.Before, " ", d.After) })
	}
	toFile := explain.Options{Upgrade: explain.Upgrade{Policies: map[string]storagev1.FSGroupPolicy{"disk.csi.test": storagev1.FileFSGroupPolicy}}}
	documents := []string{deployment("web", usual), deployment("local", secured("fsGroup: 2000", "iscsi: {}")), bound, csiPV("ReadWriteOncePod", "fsType: ext4"), defaultDriver, node("v1.31.0", "")}
	for _, options := range []explain.Options{toFile, {Upgrade: explain.Upgrade{Kubelet: version.MajorMinor(1, 32)}, ExposedOnly: true}} {
		for _, answer := range []explain.Answer{fromFiles(t, options, documents...), apiWith(t, documents...).explain(t, options, "")} {
			g.Expect(differences(answer)).To(gomega.ConsistOf("deployment/web none walk"))
			g.Expect(answer.Findings).To(gomega.ConsistOf(gomega.HaveField("Workload", "deployment/web")))
			g.Expect(answer.Notes).To(gomega.BeEmpty())
		}
	}
	answer := fromFiles(t, toFile, deployment("web", usual), bound)
	g.Expect(textOf(t, answer, false)).To(gomega.MatchRegexp(`(?s)^0 volumes would.*0 new findings.*no volume is known to be of driver disk.csi.test.*1 volume could not be compared`))
}

func TestAStatefulSetWaitsForAPodThatIsNotReady(t *testing.T) {
	for policy, waits := range map[string]bool{"OrderedReady": true, "Parallel": false} {
		answer := fromFiles(t, explain.Options{}, workload("StatefulSet", "", "podManagementPolicy: "+policy),
			pod(in("web-0")+ownedBy("StatefulSet", "web"), usual, "phase: Running"), bound, nfsPV(""))
		gomega.NewWithT(t).Expect(strings.Contains(answer.Findings[0].Fix.Risk, "not ready")).To(gomega.Equal(waits), policy)
	}
}

// The ids are read from the source, so that one on a path which no other test takes is checked too.
func TestEveryCaseThatAFindingNamesExists(t *testing.T) {
	g := gomega.NewWithT(t)
	list, err := os.ReadFile("../../docs/case-list.md")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	var ids []string
	for _, pattern := range []string{"*.go", "dns/*.go", "finding/*.go"} {
		sources, _ := filepath.Glob(pattern)
		for _, source := range sources {
			text, err := os.ReadFile(source)
			g.Expect(err).NotTo(gomega.HaveOccurred())
			for _, match := range regexp.MustCompile(`"((?:fsgroup|dns)/[a-z0-9/-]+)"`).FindAllSubmatch(text, -1) {
				ids = append(ids, string(match[1]))
			}
		}
	}
	g.Expect(ids).To(gomega.ContainElements(lists.Map(finding.Checks, func(c finding.Check) string { return c.Case })))
	for _, id := range ids {
		g.Expect(bytes.Contains(list, []byte("| `"+id+"` |"))).To(gomega.BeTrue(), "the suite has no case %s", id)
	}
}
