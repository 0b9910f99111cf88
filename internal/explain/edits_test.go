package explain_test

import (
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/internal/explain"
	"github.com/podproof/podproof/internal/explain/finding"
)

const blob = "blob.csi.azure.com"

func drivenPV(driver, attributes string) string {
	return pv(rwx, "persistentVolumeReclaimPolicy: Delete, csi: {driver: "+driver+", volumeHandle: h1, volumeAttributes: {"+attributes+"}}")
}

func nfsPV(attributes string) string { return drivenPV("nfs.csi.k8s.io", attributes) }

var nfsDriver = strings.Replace(fileDriver, "disk.csi.test", "nfs.csi.k8s.io", 1)

// workload is web, with more metadata and more of its spec.
func workload(kind, metadata, spec string) string {
	return object("apps/v1", kind, in("web")+metadata, "spec: {template: {spec: {"+usual+"}}, "+spec+"}")
}

func TestTheRiskOfAPatchSaysWhatBecomesOfThePods(t *testing.T) {
	const replaces, stalls = `finish first\. The edit replaces the pods\.$`, "can stall: the claim of volume data is "
	disk, attaching := csiPV(rwo, ""), driver("fsGroupPolicy: File")
	web := workload("Deployment", "", "")
	for name, c := range map[string]struct {
		want      string
		documents []string
	}{
		"a disk":             {stalls + "ReadWriteOnce,.*Recreate", []string{web, disk, attaching}},
		"several replicas":   {stalls, []string{workload("Deployment", "", "replicas: 4"), disk, attaching}},
		"one pod at most":    {stalls + "ReadWriteOncePod", []string{web, pv("ReadWriteOncePod", "local: {}")}},
		"a local PV":         {replaces, []string{web, pv(rwo, "local: {}")}},
		"no attach":          {replaces, []string{web, disk, fileDriver}},
		"a share":            {replaces, []string{web, csiPV(rwx, ""), attaching}},
		"Recreate":           {replaces, []string{workload("Deployment", "", "strategy: {type: Recreate}"), disk, attaching}},
		"no surge":           {replaces, []string{workload("Deployment", "", "strategy: {rollingUpdate: {maxSurge: 0}}"), disk, attaching}},
		"all may be down":    {replaces, []string{workload("Deployment", "", "strategy: {rollingUpdate: {maxUnavailable: 1}}"), disk, attaching}},
		"paused":             {"replaces no pod until you resume", []string{workload("Deployment", "", "paused: true"), disk, attaching}},
		"a StatefulSet":      {replaces, []string{workload("StatefulSet", "", ""), disk, attaching}},
		"OnDelete":           {"does not replace.*must be deleted", []string{workload("StatefulSet", "", "updateStrategy: {type: OnDelete}"), disk, attaching}},
		"a partition":        {"only the pods from", []string{workload("StatefulSet", "", "updateStrategy: {rollingUpdate: {partition: 1}}"), disk, attaching}},
		"a DaemonSet":        {replaces, []string{workload("DaemonSet", "", ""), disk, attaching}},
		"one with OnDelete":  {"must be deleted", []string{workload("DaemonSet", "", "updateStrategy: {type: OnDelete}"), disk, attaching}},
		"a ReplicaSet":       {"must be deleted", []string{workload("ReplicaSet", "", ""), disk, attaching}},
		"Helm":               {"Helm manages deployment/web and may undo", []string{workload("Deployment", ", labels: {app.kubernetes.io/managed-by: Helm}", ""), disk, attaching}},
		"a pod's own volume": {"loses what its emptyDir", []string{strings.Replace(web, "files}}", "files}}, {name: cache, emptyDir: {}}", 1), disk, attaching}},
	} {
		t.Run(name, func(t *testing.T) {
			g, change := gomega.NewWithT(t), fromFiles(t, explain.Options{}, append(c.documents, bound)...).Pods[0].Volumes[0].Changes[0]
			g.Expect(change.Risk).To(gomega.MatchRegexp(c.want))
			g.Expect(change.Command).To(gomega.HavePrefix("kubectl patch "))
		})
	}
}

func TestWhatHasAnOwnerGetsNoPatch(t *testing.T) {
	for want, documents := range map[string][]string{
		"through Prometheus k8s, which owns statefulset/web":   {workload("StatefulSet", ownedBy("Prometheus", "k8s"), "")},
		"through Deployment operator, which owns statefulset/": {workload("StatefulSet", ownedBy("Deployment", "operator"), ""), deployment("operator", mounting)},
		"through ReplicaSet web-5d, which owns pod/web":        {pod(in("web")+ownedBy("ReplicaSet", "web-5d"), usual, "")},
		"edit its manifest on node n1":                         {pod(in("web")+ownedBy("Node", "n1"), usual, "")},
	} {
		t.Run(want, func(t *testing.T) {
			g, change := gomega.NewWithT(t), fromFiles(t, explain.Options{}, append(documents, bound, pv(rwo, "local: {}"))...).Pods[0].Volumes[0].Changes[0]
			g.Expect(change.What).To(gomega.ContainSubstring(want))
			g.Expect(change.Command).To(gomega.BeEmpty())
		})
	}
}

func TestNoChangeDeletesData(t *testing.T) {
	g := gomega.NewWithT(t)
	first := func(documents ...string) finding.Change {
		return fromFiles(t, explain.Options{ClusterFlags: []string{"--context", "a b"}}, append(documents, nfsDriver)...).Pods[0].Volumes[0].Changes[0]
	}
	const retain = ` -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`
	web, open := deployment("web", usual), nfsPV(`mountPermissions: "0777"`)
	for _, volume := range []string{open, drivenPV(blob, "protocol: nfs")} {
		change := first(web, bound, volume)
		g.Expect(change.What).To(gomega.MatchRegexp("First set the existing PV to Retain.* destroys the data"))
		g.Expect(change.Command).To(gomega.Equal("kubectl --context 'a b' patch pv/pv1" + retain))
		g.Expect(strings.Join(change.Then, " ")).To(gomega.MatchRegexp("^Go on only when pv/pv1 shows Retain. Save.* Stop the pods.* Delete the claim.* same volumeHandle"))
	}

	set := object("apps/v1", "StatefulSet", in("db"), "spec: {replicas: 2, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, "+
		"template: {spec: {"+grouped+", "+mounting+"}}, volumeClaimTemplates: [{metadata: {name: data}}]}")
	second := strings.NewReplacer("files", "data-db-1", "pv1", "pv2").Replace
	change := first(set, strings.Replace(bound, "files", "data-db-0", 1), open, second(bound), second(open))
	g.Expect(change.Command).To(gomega.HaveSuffix("patch pv/pv1 pv/pv2" + retain))
	g.Expect(change.Then[1]).To(gomega.HavePrefix("Set whenScaled to Retain"))

	change = first(web, claim("storageClassName: fast"), class("nfs.csi.k8s.io", `mountPermissions: "0777"`))
	g.Expect(change.Risk).To(gomega.ContainSubstring("Do not delete a claim"))
	g.Expect(change.Then).To(gomega.BeEmpty())

	owned := strings.Replace(bound, in("files"), in("files")+ownedBy("Pod", "web"), 1)
	g.Expect(first(pod(in("web"), usual, ""), owned, nfsPV("")).Risk).To(gomega.ContainSubstring("First take the ownerReference off claim files"))
}

func TestADriversWalkIsCuredByItsAttribute(t *testing.T) {
	g := gomega.NewWithT(t)
	exposed := func(documents ...string) []explain.Pod {
		return fromFiles(t, explain.Options{ExposedOnly: true}, append(documents, deployment("web", usual))...).Pods
	}
	for want, documents := range map[string][]string{
		"fsGroupChangePolicy to None":           {claim("storageClassName: fast"), class("file.csi.azure.com", "fsType: nfs")},
		"fsGroupChangePolicy to OnRootMismatch": {bound, drivenPV(blob, "protocol: aznfs, fsgroupchangepolicy: Always")},
	} {
		v := exposed(documents...)[0].Volumes[0]
		g.Expect(brief(v)).To(gomega.Equal("delegated csi-mount-group"))
		g.Expect(v.Changes).To(gomega.ConsistOf(gomega.HaveField("What", gomega.ContainSubstring(want))))
	}
	g.Expect(exposed(bound, drivenPV(blob, "protocol: nfs, fsGroupChangePolicy: None"))).To(gomega.BeEmpty())
	g.Expect(exposed(bound, drivenPV("file.csi.azure.com", "protocol: smb"))).To(gomega.BeEmpty())
}
