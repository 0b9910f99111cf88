package explain_test

import (
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/internal/explain"
)

// brief gives "action rule", and what is missing.
func brief(v explain.Volume) string {
	return strings.TrimSpace(string(v.Action) + " " + v.Rule.Name + " " + strings.Join(v.Missing, ","))
}

func TestActionsFromFiles(t *testing.T) {
	const ofClass = "storageClassName: fast, accessModes: [ReadWriteOnce]"
	web, rwop := deployment("web", usual), csiPV("ReadWriteOncePod", "fsType: ext4")
	defaultClass := object("storage.k8s.io/v1", "StorageClass",
		`name: fast, annotations: {storageclass.kubernetes.io/is-default-class: "true"}`, "provisioner: disk.csi.test")
	set := func(templates string) string {
		return object("apps/v1", "StatefulSet", in("db"), "spec: {replicas: 2, template: {spec: {"+grouped+", "+mounting+
			", volumes: [{name: data, emptyDir: {}}]}}, volumeClaimTemplates: [{metadata: {name: data}, spec: {"+templates+"}}]}")
	}
	ordinal := func(n, pv string) string {
		return object("v1", "PersistentVolumeClaim", in("data-db-"+n), "spec: {volumeName: "+pv+"}")
	}
	for _, c := range []struct {
		name, want string
		documents  []string
	}{
		{"policy File", "walk csi-file", []string{web, bound, csiPV(rwx, ""), fileDriver}},
		{"OnRootMismatch", "walk-unless-root-matches csi-file", []string{deployment("web", onMismatch+", "+mounting+", "+onClaim), bound, csiPV(rwx, ""), fileDriver}},
		{"group 0", "walk local", []string{deployment("web", "securityContext: {fsGroup: 0}, "+mounting+", "+onClaim), bound, pv(rwo, "local: {path: /d}")}},
		{"no fsGroup needs no claim", "none no-fs-group", []string{deployment("web", mounting+", "+onClaim)}},
		{"read-only needs no claim", "none read-only-source", []string{with("persistentVolumeClaim: {claimName: files, readOnly: true}")}},
		{"no claim", "unknown missing-object PersistentVolumeClaim shop/files", []string{web}},
		{"a claim elsewhere", "unknown missing-object PersistentVolumeClaim shop/files", []string{web, strings.Replace(bound, "shop", "bank", 1), pv(rwo, "local: {path: /d}")}},
		{"a claim without a namespace", "walk local", []string{web, strings.Replace(bound, ", namespace: shop", "", 1), pv(rwo, "local: {path: /d}")}},
		{"no PV", "unknown missing-object PersistentVolume pv1", []string{web, bound, fileDriver}},
		{"no CSIDriver", "unknown missing-object CSIDriver disk.csi.test", []string{web, bound, csiPV(rwo, "fsType: ext4")}},
		{"no class", "unknown missing-object StorageClass fast", []string{web, claim(ofClass)}},
		{"no default class", "unknown missing-object the default StorageClass", []string{web, claim("")}},
		{"the default class", "walk csi-file", []string{web, claim(""), defaultClass, fileDriver}},
		{"no class by choice", "unknown missing-object the PersistentVolume of claim files", []string{web, claim(`storageClassName: ""`), defaultClass, fileDriver}},
		{"a class with an fsType", "walk csi-rwo", []string{web, claim(ofClass), class("disk.csi.test", "csi.storage.k8s.io/fstype: xfs"), defaultDriver}},
		{"a class without", "unknown missing-object the PersistentVolume of claim files", []string{web, claim(ofClass), class("disk.csi.test", ""), defaultDriver}},
		{"a shared claim on it", "none csi-shared-modes", []string{web, claim("storageClassName: fast, accessModes: [ReadWriteMany]"), class("disk.csi.test", ""), defaultDriver}},
		{"csi-driver-nfs sets none", "none csi-no-fs-type", []string{web, claim(ofClass), class("nfs.csi.k8s.io", ""), strings.Replace(defaultDriver, "disk.csi.test", "nfs.csi.k8s.io", 1)}},
		{"local-path", "none unmanaged-volume", []string{web, claim(ofClass), class("rancher.io/local-path", "")}},
		{"another provisioner", "unknown missing-object the PersistentVolume of claim files", []string{web, claim(ofClass), class("example.com/nfs", "")}},
		{"a free PV that fits", "none unmanaged-volume", []string{web, claim(ofClass), class("disk.csi.test", ""), fileDriver, pv(rwo, "storageClassName: fast, nfs: {}")}},
		{"one that does not", "walk csi-file", []string{web, claim(ofClass), class("disk.csi.test", ""), fileDriver, pv(rwx, "storageClassName: fast, nfs: {}")}},
		{"a reserved PV", "walk local", []string{web, claim(""), pv(rwo, "claimRef: {namespace: shop, name: files}, local: {path: /d}")}},
		{"ReadWriteOncePod and no version", "unknown missing-object the pod's Node", []string{web, bound, rwop, defaultDriver}},
		{"on 1.31", "none csi-rwop", []string{web, bound, rwop, defaultDriver, node("v1.31.4-eks-1", "")}},
		{"on 1.32", "walk csi-rwop", []string{web, bound, rwop, defaultDriver, node("v1.32.0+k3s1", "")}},
		{"a known delegating driver", "delegated csi-mount-group", []string{with("csi: {driver: smb.csi.k8s.io}")}},
		{"Mountpoint for S3", "delegated csi-mount-group", []string{with("csi: {driver: s3.csi.aws.com}")}},
		{"Managed Lustre", "delegated csi-mount-group", []string{with("csi: {driver: lustre.csi.storage.gke.io}")}},
		{"a migrated PV", "walk csi-rwo", []string{web, bound, pv(rwo, "awsElasticBlockStore: {volumeID: vol-1, fsType: ext4}"), strings.Replace(defaultDriver, "disk.csi.test", "ebs.csi.aws.com", 1)}},
		{"a migrated inline volume", "walk csi-rwo", []string{with("gcePersistentDisk: {pdName: d, fsType: ext4}")}},
		{"the table stands in for a CSIDriver", "walk csi-file", []string{web, bound, nfsPV("")}},
		{"and the object outranks it", "none csi-none", []string{web, bound, nfsPV(""), strings.Replace(nfsDriver, "File", "None", 1)}},
		{"it knows a default fsType", "walk csi-rwo", []string{web, claim(ofClass), class("pd.csi.storage.gke.io", "")}},
		{"and a class by its name", "none unmanaged-volume", []string{web, claim("storageClassName: nfs-client")}},
		{"iscsi", "walk iscsi", []string{with("iscsi: {}")}},
		{"flexVolume", "unknown unknown-volume-type", []string{with("flexVolume: {}")}},
		{"a misspelt source", "unknown unknown-volume-type", []string{with("persistentVolumeClaims: {}")}},
		{"no source", "walk empty-dir", []string{with("emptyDir: null")}},
		{"an image", "none image-volume", []string{with("image: {reference: x}")}},
		{"not mounted", "none unused-volume", []string{deployment("web", grouped+", containers: [{name: app}], "+onClaim)}},
		{"a block device", "none block-device", []string{deployment("web", grouped+", containers: [{volumeDevices: [{name: data}]}], "+onClaim)}},
		{"Windows", "none windows", []string{deployment("web", usual+", os: {name: windows}")}},
		{"ephemeral", "walk csi-file", []string{with("ephemeral: {volumeClaimTemplate: {spec: {" + ofClass + "}}}"), class("disk.csi.test", ""), fileDriver}},
		{"a claim template", "walk csi-file", []string{set(ofClass), class("disk.csi.test", ""), fileDriver}},
		{"its claims outrank it", "none unmanaged-volume", []string{set(ofClass), class("disk.csi.test", ""), fileDriver, ordinal("1", "pv1"), pv(rwo, "nfs: {}")}},
		{"its claims differ", "unknown volumes-differ", []string{
			set(ofClass), ordinal("0", "pv1"), ordinal("1", "pv2"), pv(rwo, "nfs: {}"), strings.Replace(pv(rwo, "local: {}"), "pv1", "pv2", 1),
		}},
		{"another workload holds the local PV", "none local-in-use", []string{web, bound, pv(rwo, "local: {}"), pod(in("backup"), mounting+", nodeName: n1, "+onClaim, "phase: Running")}},
		{"it has ended", "walk local", []string{web, bound, pv(rwo, "local: {}"), pod(in("backup"), mounting+", nodeName: n1, "+onClaim, "phase: Succeeded")}},
	} {
		t.Run(c.name, func(t *testing.T) {
			volumes := fromFiles(t, explain.Options{}, c.documents...).Pods[0].Volumes
			gomega.NewWithT(t).Expect(volumes).To(gomega.ConsistOf(gomega.WithTransform(brief, gomega.Equal(c.want))))
		})
	}
}

func TestOptionsSupplyWhatNoObjectShows(t *testing.T) {
	g := gomega.NewWithT(t)
	documents := []string{deployment("web", usual), bound, csiPV("ReadWriteOncePod", "fsType: ext4"), defaultDriver, node("v1.31.0", "")}
	answer := fromFiles(t, explain.Options{Kubelet: version.MajorMinor(1, 99)}, documents...)
	g.Expect(brief(answer.Pods[0].Volumes[0])).To(gomega.Equal("walk csi-rwop"))
	g.Expect(answer.Pods[0].Volumes[0].Assumptions).To(gomega.ConsistOf(gomega.ContainSubstring("--mount-group disk.csi.test")))
	g.Expect(answer.Notes).To(gomega.ConsistOf(gomega.ContainSubstring("1.99 is newer than")))
	answer = fromFiles(t, explain.Options{MountGroup: []string{"disk.csi.test"}}, documents...)
	g.Expect(brief(answer.Pods[0].Volumes[0])).To(gomega.Equal("delegated csi-mount-group"))
}

func TestModesOfVolumesThatTheKubeletMakes(t *testing.T) {
	g := gomega.NewWithT(t)
	projected := "projected: {defaultMode: 0400, sources: [{secret: {name: s}}, {serviceAccountToken: {path: ./a/token}}]}"
	documents := strings.Replace(with(projected), "fsGroup: 2000", "fsGroup: 2000, runAsUser: 1001", 1)
	g.Expect(fromFiles(t, explain.Options{}, documents).Pods[0].Volumes[0].Modes.Entries).To(gomega.Equal(map[string]string{
		".": "0:2000 3777", "*": "0:2000 0440", "a/token": "1001:2000 0640",
	}))
}

func TestAModeWithoutItsZeroGetsAWarning(t *testing.T) {
	for source, want := range map[string]string{
		"secret: {defaultMode: 644}": `refuses mode 644.* write 0644 in YAML, or 420\.$`,
		"projected: {sources: [{configMap: {items: [{path: a, mode: 755}]}}]}": `refuses mode 755.* 0755 in YAML, or 493\.$`,
		"configMap: {defaultMode: 999}":                                        `refuses mode 999.* which is 0777\. Write a mode from`,
		"downwardAPI: {defaultMode: -1}":                                       `refuses mode -1.* which is 0777\. Write a mode from`,
		"secret: {defaultMode: 400}":                                           `^Mode 400 is read as decimal, which is 0620.* 0400 in YAML, or 256\.$`,
		"secret: {defaultMode: 420}":                                           "",
		"secret: {defaultMode: 0400}":                                          "",
	} {
		t.Run(source, func(t *testing.T) {
			g, v := gomega.NewWithT(t), fromFiles(t, explain.Options{}, with(source)).Pods[0].Volumes[0]
			g.Expect(v.Modes == nil).To(gomega.Equal(strings.HasPrefix(want, "refuses")), "a refused volume has no modes")
			if want == "" {
				g.Expect(v.Warnings).To(gomega.BeEmpty())
			} else {
				g.Expect(v.Warnings).To(gomega.ConsistOf(gomega.MatchRegexp(want)))
			}
		})
	}
}

func TestEveryCauseOfALeftVolumeIsNamed(t *testing.T) {
	g := gomega.NewWithT(t)
	volume := func(documents ...string) explain.Volume {
		return fromFiles(t, explain.Options{}, append(documents, bound, defaultDriver)...).Pods[0].Volumes[0]
	}
	web, readOnly := deployment("web", usual), with("persistentVolumeClaim: {claimName: files, readOnly: true}")
	g.Expect(volume(web, csiPV(rwx, "")).Why).To(gomega.MatchRegexp(`without an fsType.* Setting an fsType would not help: .*only ReadWriteMany`))
	g.Expect(volume(readOnly, csiPV(rwx, "")).Why).To(gomega.MatchRegexp(`marks readOnly.*without an fsType.*only ReadWriteMany`))
	alone := volume(web, csiPV(rwo, ""))
	g.Expect(alone.Why).NotTo(gomega.ContainSubstring("would not help"))
	g.Expect(alone.Assumptions).To(gomega.ConsistOf(gomega.ContainSubstring("lacks VOLUME_MOUNT_GROUP")))
}

func TestChangesComeSmallestFirstWithTheirRisks(t *testing.T) {
	change := func(what, risk string) gomega.OmegaMatcher {
		return gomega.And(gomega.HaveField("What", gomega.ContainSubstring(what)), gomega.HaveField("Risk", gomega.MatchRegexp(risk)))
	}
	mismatch, none := change("OnRootMismatch in", "only after one whole walk.*setgid"), change("None on CSIDriver nfs.csi.k8s.io", "all of the driver's volumes")
	readOnly := strings.Replace(usual, "mountPath: /data", "readOnly: true", 1)
	matching := deployment("web", onMismatch+", "+mounting+", "+onClaim)
	for name, c := range map[string]struct {
		documents []string
		want      gomega.OmegaMatcher
	}{
		"Always": {[]string{deployment("web", usual), nfsPV("")}, gomega.HaveExactElements(mismatch, none)},
		"a disk": {[]string{deployment("web", usual), csiPV(rwo, "fsType: ext4")}, gomega.HaveExactElements(mismatch)},
		"a share of a driver that may serve disks": {[]string{deployment("web", usual), csiPV(rwx, "")}, gomega.HaveExactElements(mismatch)},
		"local":              {[]string{deployment("web", usual), pv(rwo, "local: {}")}, gomega.HaveExactElements(mismatch)},
		"read-only mounts":   {[]string{deployment("web", readOnly), nfsPV("")}, gomega.HaveExactElements(mismatch, change("readOnly: true", "readable"), none)},
		"OnRootMismatch":     {[]string{matching, csiPV(rwx, `volumeAttributes: {mountPermissions: "2775"}`)}, gomega.BeEmpty()},
		"the root is undone": {[]string{matching, nfsPV(`mountPermissions: "0777"`)}, gomega.HaveExactElements(change("mountPermissions 0777", "Retain"), none)},
		"emptyDir":           {[]string{with("emptyDir: {}")}, gomega.BeEmpty()},
	} {
		t.Run(name, func(t *testing.T) {
			answer := fromFiles(t, explain.Options{}, append(c.documents, bound, fileDriver, nfsDriver)...)
			gomega.NewWithT(t).Expect(answer.Pods[0].Volumes[0].Changes).To(c.want)
		})
	}
}

func TestTheReasoningTellsOfGrpid(t *testing.T) {
	why := func(options string) string {
		return fromFiles(t, explain.Options{}, deployment("web", usual), bound, pv(rwo, "local: {}, mountOptions: ["+options+"]")).Pods[0].Volumes[0].Why
	}
	g := gomega.NewWithT(t)
	g.Expect(why("grpid")).To(gomega.ContainSubstring("the group of its directory"))
	g.Expect(why("grpid, nogrpid")).NotTo(gomega.ContainSubstring("grpid"))
}

func TestThePatchFitsTheKindAndQuotesItsName(t *testing.T) {
	job := object("batch/v1", "CronJob", in(`"a b;c"`), "spec: {jobTemplate: {spec: {template: {spec: {"+usual+"}}}}}")
	gomega.NewWithT(t).Expect(fromFiles(t, explain.Options{}, job, bound, pv(rwo, "local: {}")).Pods[0].Volumes[0].Changes[0].Command).To(gomega.Equal(
		`kubectl patch 'cronjob/a b;c' -n shop -p '{"spec":{"jobTemplate":{"spec":{"template":{"spec":{"securityContext":{"fsGroupChangePolicy":"OnRootMismatch"}}}}}}}'`))
}

func TestOnlyDifferentGroupsOnOneClaimGetAWarning(t *testing.T) {
	g, other := gomega.NewWithT(t), strings.Replace(usual, "2000", "3000", 1)
	oldSet := object("apps/v1", "ReplicaSet", in("web-old")+ownedBy("Deployment", "web"), "spec: {template: {spec: {"+other+"}}}")
	documents := []string{
		deployment("web", usual), deployment("twin", usual), oldSet, bound, csiPV(rwx, ""), fileDriver,
		strings.Replace(deployment("stranger", other), "shop", "bank", 1),
	}
	for _, p := range fromFiles(t, explain.Options{}, documents...).Pods {
		g.Expect(p.Volumes[0].Warnings).To(gomega.BeEmpty(), p.Name)
	}
	pods := fromFiles(t, explain.Options{}, append(documents, deployment("batch", other))...).Pods
	g.Expect(pods[0].Volumes[0].Warnings).To(gomega.ConsistOf(gomega.HavePrefix("Claim files is shared with deployment/batch (fsGroup 3000). Each start")))
	g.Expect(pods[0].Volumes[0].Changes[0].What).To(gomega.ContainSubstring("the same fsGroup"))
	g.Expect(pods[3].Volumes[0].Warnings).To(gomega.ConsistOf(gomega.ContainSubstring("deployment/web (fsGroup 2000), deployment/twin (fsGroup 2000).")))
}

func TestAnFSGroupFromAdmissionCountsUnlessARolloutExplainsIt(t *testing.T) {
	g := gomega.NewWithT(t)
	answer := func(status string) explain.Pod {
		web := object("apps/v1", "Deployment", in("web"), "spec: {template: {spec: {"+mounting+", "+onClaim+"}}}, status: {"+status+"}")
		live := pod(in("web-5d-x")+", labels: {pod-template-hash: 5d}"+ownedBy("ReplicaSet", "web-5d"), usual, "phase: Running")
		pods := fromFiles(t, explain.Options{}, web, live, bound, csiPV(rwx, ""), fileDriver).Pods
		g.Expect(pods).To(gomega.HaveLen(1))
		g.Expect(pods[0].Warnings).To(gomega.ConsistOf(gomega.HavePrefix("The template has no fsGroup, but pod web-5d-x has fsGroup 2000")))
		return pods[0]
	}
	g.Expect(brief(answer("replicas: 1, updatedReplicas: 1").Volumes[0])).To(gomega.Equal("walk csi-file"))
	g.Expect(brief(answer("replicas: 1").Volumes[0])).To(gomega.Equal("none no-fs-group"))
}

func TestWarningsOfWhatIsNotFSGroup(t *testing.T) {
	initWith := func(script string) string {
		return mounting + `, initContainers: [{name: fix, command: [sh, -c], args: ["` + script + `"]}]`
	}
	for spec, want := range map[string]string{
		initWith("mkdir -p /d && chown -hR 1:1 /d"):         "Init container fix runs chown",
		initWith("find /d -mindepth 1 | xargs -r chgrp 1"):  "Init container fix runs chgrp",
		initWith("chown 1:1 /d; ls -R /d"):                  "",
		`securityContext: {seLinuxOptions: {level: s0}}`:    "seLinuxOptions",
		`securityContext: {seLinuxOptions: {type: spc_t}}`:  "",
		`securityContext: {fsgroup: 2000}`:                  "standard input:2: fsgroup has no effect",
		`containers: [{securityContext: {fsGroup: 2000}}]`:  "standard input:2: fsGroup has no effect",
		`nodeSelector: {fsGroup: x}, securityContext: null`: "",
	} {
		t.Run(spec, func(t *testing.T) {
			matcher := gomega.ConsistOf(gomega.ContainSubstring(want))
			if want == "" {
				matcher = gomega.BeEmpty()
			}
			gomega.NewWithT(t).Expect(fromFiles(t, explain.Options{}, deployment("web", spec+", "+onClaim), bound).Pods[0].Warnings).To(matcher)
		})
	}
}

func TestTextFromObjectsCannotSteerATerminal(t *testing.T) {
	g := gomega.NewWithT(t)
	document := strings.ReplaceAll(deployment(`"a\e[2J\tb\nz"`, usual), "files", `"c\e[0m"`)
	for _, text := range []string{textOf(t, fromFiles(t, explain.Options{}, document), true), overview(t, fromFiles(t, exposedOnly, document))} {
		g.Expect(text).To(gomega.ContainSubstring(`a\x1b[2J\tb\nz`))
		g.Expect(text).To(gomega.ContainSubstring("cannot tell"))
		g.Expect(text).NotTo(gomega.ContainSubstring("\x1b"))
	}
}

func TestAnOpenVersionIsExplainedByItsRule(t *testing.T) {
	answer := fromFiles(t, explain.Options{}, deployment("web", usual), bound, csiPV("ReadWriteOncePod", "fsType: ext4"), defaultDriver)
	gomega.NewWithT(t).Expect(answer.Pods[0].Volumes[0].Why).To(gomega.Equal(
		"ReadWriteOnceWithFSType counts ReadWriteOncePod as ReadWriteOnce from Kubernetes 1.32, and not before. --kubelet-version says which applies."))
}
