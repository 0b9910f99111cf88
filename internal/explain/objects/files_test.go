package objects

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"
)

const podSpec = "{containers: [{name: app}]}"

// read gives the one set of the files.
func read(t *testing.T, stdin, namespace string, paths ...string) (*Set, error) {
	t.Helper()
	sets, err := FromFiles(t.Context(), paths, strings.NewReader(stdin), FileOptions{Namespace: namespace})
	gomega.NewWithT(t).Expect(len(sets)).To(gomega.BeNumerically("<=", 1))
	return cmp.Or(sets...), err
}

func fromText(t *testing.T, text string) *Set {
	t.Helper()
	set, err := read(t, text, "", "-")
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
	return set
}

func names(t *testing.T, paths []string, stdin, namespace string) ([]string, error) {
	t.Helper()
	set, err := read(t, stdin, namespace, paths...)
	if err != nil {
		return nil, err
	}
	workloads, err := set.Select(namespace, nil)
	var found []string
	for _, w := range workloads {
		gomega.NewWithT(t).Expect(w.Spec.Containers).To(gomega.HaveLen(1))
		found = append(found, w.Kind.Word()+" "+w.String())
	}
	return found, err
}

func TestEveryWorkloadKindIsFoundAmongOthers(t *testing.T) {
	template := "spec: {template: {spec: " + podSpec + "}}"
	text := `---
# Source: chart/templates/empty.yaml
---
Pulled: registry.test/chart:1
---
apiVersion: v1
kind: List
items:
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, TEMPLATE}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: a-1, ownerReferences: [{kind: Deployment, name: a, controller: true}]}, TEMPLATE}
- {apiVersion: v1, kind: Pod, metadata: {name: a-1-x, ownerReferences: [{kind: ReplicaSet, name: a-1, controller: true}]}, spec: SPEC}
- {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: 3}}
- {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: b, namespace: shop}, TEMPLATE}
- {apiVersion: extensions/v1beta1, kind: DaemonSet, metadata: {name: c}, TEMPLATE}
---
{apiVersion: v1, kind: PodList, items: [{metadata: {name: d}, spec: SPEC}]}
---
{apiVersion: v1, kind: List, items: null}
---
{apiVersion: example.com/v1, kind: AccessList, items: [one]}
---
{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, metadata: {name: custom}, spec: {template: 3}}
---
- {apiVersion: batch/v1, kind: Job, metadata: {generateName: e-}, TEMPLATE}
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: f}, spec: {jobTemplate: {TEMPLATE}}}
- {apiVersion: v1, kind: ReplicationController, metadata: {name: g}, TEMPLATE}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: h, ownerReferences: [{kind: Rollout, name: h, controller: true}]}, TEMPLATE}
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, TEMPLATE}
`
	text = strings.NewReplacer("TEMPLATE", template, "SPEC", podSpec).Replace(text)
	g := gomega.NewWithT(t)
	g.Expect(names(t, []string{"-"}, text, "")).To(gomega.HaveExactElements(
		"deployment a", "statefulset shop/b", "daemonset c", "pod d", "job e-", "cronjob f", "replicationcontroller g", "replicaset h"))
	g.Expect(fromText(t, text).Services).To(gomega.HaveKey(Key{Name: "a"}))
	g.Expect(names(t, []string{"-"}, text, "bank")).To(gomega.And(gomega.HaveLen(7), gomega.HaveEach(gomega.ContainSubstring(" bank/"))))
}

func TestAFolderGivesItsManifests(t *testing.T) {
	g, dir := gomega.NewWithT(t), t.TempDir()
	_, err := names(t, []string{dir}, "", "")
	g.Expect(err).To(gomega.MatchError(gomega.ContainSubstring("holds no .yaml")))
	for _, file := range []string{"a.yaml", "sub/b.YML", ".git/c.yaml", "d.txt"} {
		path := filepath.Join(dir, file)
		g.Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(gomega.Succeed())
		g.Expect(os.WriteFile(path, []byte("{apiVersion: v1, kind: Pod, metadata: {name: "+filepath.Base(file)+"}, spec: "+podSpec+"}"), 0o644)).To(gomega.Succeed())
	}
	g.Expect(names(t, []string{dir}, "", "")).To(gomega.HaveExactElements("pod a.yaml", "pod b.YML"))
}

func TestBrokenObjectsNameTheLine(t *testing.T) {
	const pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n"
	for text, want := range map[string]string{
		"NAME  READY\nweb   1/1\n":                                             `:1: "NAME  READY web   1/1" is not a Kubernetes object`,
		"---\nmetadata: {name: a}\n":                                           ":2: this object has no kind",
		"apiVersion: v1\nkind: pod\n":                                          `:1: Kubernetes has no kind "pod" in "v1"`,
		"apiVersion: app/v1\nkind: Deployment\n":                               `:1: Kubernetes has no kind "Deployment" in "app/v1"`,
		"apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n  namespace: Shop\n": `:5: "Shop" cannot be the name of a namespace`,
		"kind: List\nitem: []\n":                                               ":1: items must be a list",
		pod + "  containers: []\n" + pod:                                       ":7: kind is a duplicate key, first given on line 2; is a --- missing",
		"items: []\nkind: List\nitems: []\nkind: List\n":                       ":3: items is a duplicate key",
		"apiVersion: v1\nkind: PersistentVolumeClam\n":                         `:1: Kubernetes has no kind "PersistentVolumeClam"`,
		"kind: Pod\n":                                                                                       ":1: this Pod has no apiVersion",
		"kind: List\nitems: 3\n":                                                                            ":2: items must be a list",
		"apiVersion: v1\nkind: Pod\nspec: {}\n":                                                             ":1: this Pod has no metadata.name",
		"apiVersion: batch/v1\nkind: Job\nmetadata: {name: a}\n":                                            ":1: this Job has no spec.template.spec",
		pod + "  securityContext:\n    fsGroup: staff\n":                                                    `:6: spec.securityContext.fsGroup must be a whole number (int64) in plain digits, not "staff"`,
		pod + "  securityContext:\n    fsGroup: -1\n":                                                       ":6: fsGroup is -1",
		pod + "  securityContext:\n    fsGroupChangePolicy: onRootMismatch\n":                               `:6: fsGroupChangePolicy is "onRootMismatch"; it must be one of Always, OnRootMismatch`,
		pod + "  volumes:\n  - name: a\n  - emptyDir: {}\n":                                                 ":7: this volume has no name",
		pod + "  volumes:\n  - null\n":                                                                      ":6: this volume has no name",
		pod + "  volumes:\n  - name: a\n    persistentVolumeClaim: {name: b}\n":                             ":7: persistentVolumeClaim has no claimName",
		pod + "  volumes:\n  - name: a\n    ephemeral: {}\n":                                                ":7: ephemeral has no volumeClaimTemplate",
		strings.Replace(pod, "Pod", "PersistentVolumeClaim", 1) + "  accessModes: [RWX]":                    `:5: an access mode is "RWX"`,
		"apiVersion: storage.k8s.io/v1\nkind: CSIDriver\nmetadata: {name: a}\nspec:\n  fsGroupPolicy: none": `:5: fsGroupPolicy is "none"`,
	} {
		t.Run(want, func(t *testing.T) {
			_, err := names(t, []string{"-"}, text, "")
			gomega.NewWithT(t).Expect(err).To(gomega.MatchError(gomega.HavePrefix("standard input" + want)))
		})
	}
}

func TestWhatIsPassedOverIsNoted(t *testing.T) {
	const pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  hostname: a\n"
	for text, want := range map[string]string{
		"": "standard input is empty",
		"{apiVersion: v1, kind: List, items: []}": "standard input is empty",
		"replicas: 2": ":1: skipped a document that has no kind",
		"apiVersion: storage.k8s.io/v1\nkind: CSIDriver\nmetadata: {name: a}\nspec:\n  fsgroupPolicy: File":                              `:5: spec.fsgroupPolicy is an unknown key; did you mean "fsGroupPolicy"?`,
		pod + "  volumes:\n  - name: a\n    csi: {driver: b, fstype: xfs}":                                                               `:8: spec.volumes[0].csi.fstype is an unknown key; did you mean "fsType"?`,
		pod + "  securityContext: {fsGroup: 1}\n  securityContext: {}":                                                                   ":7: securityContext is given twice",
		pod + "---\n" + pod + "  subdomain: b":                                                                                           ":7: this pod a replaces a different one at standard input:1",
		"apiVersion: db.test/v1\nkind: Base\nmetadata: {name: b}\nspec:\n  nodes:\n  - {fsGroup: 26}":                                    `:6: Base "b" of db.test/v1 sets fsGroup, and was not judged`,
		"{apiVersion: db.test/v1, kind: Roll, metadata: {name: b}, spec: {template: {spec: {containers: []}}}}":                          `:1: Roll "b" of db.test/v1 was not judged`,
		"[{apiVersion: db.test/v1, kind: Base}, {apiVersion: db.test/v1, kind: BaseList, items: []}, {apiVersion: v1, kind: Route}]":     "may make pods: Base, BaseList, Route",
		pod + "---\n" + pod + "status: {novelty: 1}":                                                                                     "",
		"[{apiVersion: v1, kind: ConfigMap, data: {fsGroup: a}}, {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}]": "",
	} {
		g, set := gomega.NewWithT(t), fromText(t, text)
		if want == "" {
			g.Expect(set.Notes).To(gomega.BeEmpty())
		} else {
			g.Expect(set.Notes).To(gomega.ConsistOf(gomega.ContainSubstring(want)))
		}
	}
}

func TestTargetsAreWrittenAsForKubectl(t *testing.T) {
	for args, want := range map[string]string{
		"web-0": "pod/web-0", "deploy/web sts/db": "deployment/web statefulset/db", "deployment.apps/web": "deployment/web",
		"CronJobs a b": "cronjob/a cronjob/b", "po/a.b": "pod/a.b",
		"svc/web": "", "pvc/data": "", "deploy/": "", "/web": "", "job.batch.volcano.sh/a": "", "pod/a/b": "",
	} {
		targets, err := ParseTargets(strings.Fields(args))
		var got []string
		for _, target := range targets {
			got = append(got, target.String())
		}
		if strings.Join(got, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %v and error %v, want %q", args, got, err, want)
		}
	}
}

func TestALargeDumpKeepsTheLinesAndNotesOfItsFirstItems(t *testing.T) {
	g := gomega.NewWithT(t)
	items := make([]string, 500)
	for i := range items {
		items[i] = fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p%d", "annotations": {"a": %q}},
			"spec": {"key%[1]d": 1, "securityContext": {"fsGroup": %[1]d}}}`, i, strings.Repeat("x", 3000))
	}
	set, err := read(t, `{"apiVersion": "v1", "items": [`+strings.Join(items, ",\n")+`], "kind": "List"}`, "", "-")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(set.Workloads).To(gomega.HaveLen(len(items)))
	for i, w := range set.Workloads {
		g.Expect(*w.Spec.SecurityContext.FSGroup).To(gomega.BeEquivalentTo(i))
	}
	g.Expect(set.Workloads[1].SpecPosition("securityContext").Line).To(gomega.Equal(4))
	g.Expect(set.Notes[1]).To(gomega.HavePrefix("standard input:4: spec.key1 is an unknown key"))
	g.Expect(set.Notes[mostNotes]).To(gomega.HavePrefix("450 more notes"))
}
