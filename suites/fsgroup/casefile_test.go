package fsgroup

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/onsi/gomega"
	"go.yaml.in/yaml/v4"

	"github.com/podproof/podproof/framework/input/casefile"
	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/recipe"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
)

func readText(text string) (e experiment, notes []string, err error) {
	documents, err := document.Parse("f", []byte(text), document.Limits{Bytes: 1 << 20, Depth: 16, Values: 10_000})
	if err != nil || len(documents) == 0 {
		return e, nil, err
	}
	e, err = new(suite).readCase(documents[0], func(note string) { notes = append(notes, note) })
	return e, notes, err
}

var builtIn = &suite{experiments: catalogue()}

func asYAML(t testing.TB, id string) string {
	t.Helper()
	text, err := builtIn.CaseJSON(name + "/" + id)
	if err == nil {
		text, err = casefile.YAML(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryCaseReadsBackFromItsFile(t *testing.T) {
	for _, want := range catalogue() {
		got, notes, err := readText(asYAML(t, want.ID))
		// casefile gives an unchanged case its claims back.
		want.Claims = nil
		if diff := cmp.Diff(want, got); err != nil || len(notes) > 0 || diff != "" {
			t.Errorf("%s: %v %v\n%s", want.ID, err, notes, diff)
		}
	}
}

// The runner's own types are the file's format, so this holds every key as it was released.
func TestEveryReleasedKeyIsStillKnown(t *testing.T) {
	const text = `{"schemaVersion":1,"id":"i","summary":"s","rule":"r","volume":{"kind":"k","inMemory":true,"defaultMode":"0400",
"items":[{"path":"p","mode":"0400","from":"f"}],"driver":{"fsGroupPolicy":"p","backing":"b","mountGroup":true},"ephemeral":true,
"accessModes":["a"],"claimAccessModes":["a"],"fsType":"f","mountPermissions":"0777","readOnly":true,"gidAnnotation":"g","rootSquash":true,"kubeletCreates":true},
"steps":[{"setPolicy":"p","pod":{"fsGroup":0,"fsGroupChangePolicy":"c","supplementalGroups":[1],"runAsUser":0,"secondNode":true},
"mount":{"claimReadOnly":true,"readOnly":true,"subPath":"s"},"interrupt":"i","mayBlock":true,"event":"e","fill":true,
"write":[{"kind":"k","path":"p","uid":0,"gid":0,"mode":"0000","target":"t","outside":true}],"then":"t","keep":true}],
"probe":"p","judgesData":true,"expect":{"a":"b"}}`
	g := gomega.NewWithT(t)
	var keys caseKeys
	g.Expect(json.Unmarshal([]byte(text), &keys)).To(gomega.Succeed())
	g.Expect(json.Marshal(keys)).To(gomega.MatchJSON(text))
}

func TestOneChangedFieldChangesTheRuleAndTheExpectation(t *testing.T) {
	g := gomega.NewWithT(t)
	e, notes, err := readText(strings.Replace(asYAML(t, "policy/file/fs-type/rwx"), "fsGroupPolicy: File", "fsGroupPolicy: None", 1))
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(e.Rule).To(gomega.Equal(ownership.PolicyNone))
	g.Expect(notes).To(gomega.ConsistOf("f:4: this case leads to the rule csi-none, not csi-file"))
	g.Expect(e.expect(settingsOn("1.34.3", &e))).To(gomega.HaveKeyWithValue("root", "0:1000 0750"))
}

func TestAWrittenFactOverridesTheRulesAndLeavesTheRest(t *testing.T) {
	g := gomega.NewWithT(t)
	e, _, err := readText("id: fsgroup/a\nvolume: {kind: empty-dir}\nsteps:\n- pod: {fsGroup: 7}\nexpect:\n  root: 0:7 2770\n")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(e.expect(settingsOn("1.34.3", &e))).To(gomega.Equal(results.Facts{
		"root": "0:7 2770", "groups of the process": "7 1001", "new file": "1001:7 0644",
	}))
}

func TestEveryFactOfTheRulesMayBeWrittenOut(t *testing.T) {
	g, at := gomega.NewWithT(t), document.Node{Node: &yaml.Node{}}.Top()
	for _, e := range catalogue() {
		for _, version := range []string{"1.28.0", "1.34.3"} {
			facts, err := e.expect(settingsOn(version, &e))
			g.Expect(err).NotTo(gomega.HaveOccurred())
			for fact, value := range facts {
				g.Expect(checkFact(at, fact, value)).To(gomega.Succeed(), "%s: %s", e.ID, fact)
			}
		}
	}
	g.Expect(checkFact(at, "pod 2 afterwards: write data", "Operation not permitted")).To(gomega.Succeed())
}

func TestFaultyCasesAreRefusedWithTheirPlace(t *testing.T) {
	const pod = "\n- pod: {fsGroup: 1}"
	on := func(volume, steps string) string { return "id: fsgroup/a\nvolume: {" + volume + "}\nsteps:" + steps }
	writing := func(entries string) string { return on("kind: local", "\n- write: ["+entries+"]"+pod) }
	for _, c := range []struct{ text, want string }{
		{on("kind: emptyDir", pod), `f:2: volume.kind cannot be "emptyDir"; did you mean "empty-dir"?`},
		{on("kind: local, driver: {fsGroupPolicy: File}", pod), "f:2: volume.driver does not apply to this local volume"},
		{on("kind: secret, fsType: ext4", pod), "volume.fsType does not apply to this secret volume"},
		{on("kind: csi-static, rootSquash: true", pod), "volume.rootSquash does not apply"},
		{on("kind: local, fileSystem: btrfs", pod), `volume.fileSystem cannot be "btrfs"`},
		{on("kind: host-path, fileSystem: xfs", pod), "volume.fileSystem does not apply"},
		{on("kind: local, submount: true", pod), "volume.submount does not apply"},
		{on("kind: local, mountOptions: [remount]", pod), `mountOptions[0] cannot be "remount"`},
		{on("kind: local, mountOptions: [grpid]", pod), "grpid only with a fileSystem"},
		{on("kind: csi-static, mountOptions: [ro]", pod), "ro only on a local volume"},
		{on("kind: local", pod+"\n  mount: {recursiveReadOnly: true}"), "recursiveReadOnly needs readOnly"},
		{on("kind: secret, defaultMode: 256", pod), "four octal digits"},
		{on("kind: secret, items: [{path: a}, {path: a/b}]", pod), "items[1].path collides"},
		{on("kind: projected, items: [{path: a}]", pod), "items[0].from is missing"},
		{on("kind: local", " []"), "f:3: steps needs one with a pod"},
		{on("kind: local", pod+"\n- pod:"), "f:5: steps[1].pod is missing"},
		{on("kind: empty-dir", pod+pod), "steps can be only one"},
		{on("kind: local", "\n- pod: {fsgroup: 1}"), `f:4: steps[0].pod.fsgroup is an unknown key; did you mean "fsGroup"?`},
		{on("kind: local", "\n- pod: {fsGroup: -1}"), "fsGroup must be from 0"},
		{on("kind: local", "\n- pod: {fsGroupChangePolicy: OnRootMissmatch}"), `did you mean "OnRootMismatch"?`},
		{on("kind: host-path", pod+"\n  mount: {claimReadOnly: true}"), "through a claim"},
		{on("kind: local", pod+"\n  setPolicy: None"), "setPolicy needs a CSI volume"},
		{on("kind: local", "\n- {pod: {}, interrupt: kill-kubelet}"), "interrupt belongs in the second step"},
		{on("kind: local", pod+"\n  mount: {subPath: ../x}"), "subPath must be a clean path"},
		{on("kind: local", pod) + "\nexpect: {roots: x}", `f:5: expect.roots is no fact of this case; did you mean "root"?`},
		{on("kind: secret", pod) + "\nexpect: {read key: refused}", `f:5: expect."read key" cannot be "refused"; write allowed, denied, or`},
		{on("kind: secret", pod) + "\nexpect: {write key: Permission denied}", "write allowed, denied, or"},
		{on("kind: local", pod) + "\nexpect: {root: 0:1 775}", "four octal digits"},
		{on("kind: local", pod) + "\nexpect: {new file: allowed}", "four octal digits"},
		{on("kind: local", pod) + "\nexpect: {groups of the process: 1001 1}", "rising numbers"},
		{on("kind: local", pod+pod) + "\nexpect: {'pod 2: change': 'root: mode widened, group changed'}", "in this order: owner changed, group changed"},
		{on("kind: local", pod+"\n  mayBlock: true") + "\nexpect: {start: Started}", `did you mean "started"?`},
		{on("kind: local", pod+"\n  event: AlreadyMountedVolume") + "\nexpect: {event AlreadyMountedVolume: yes}", "the choices are present, none"},
		{writing("{kind: link, path: l, target: x}") + "\nexpect: {link l: 0:0 0777}", "a link's owner and group"},
		{on("kind: local", pod) + "\nrule: locl", `did you mean "local"?`},
		{on("kind: csi-static, rootSquash: true, driver: {backing: nfs, fsGroupPolicy: File}", "\n- write: [{kind: dir, path: d, mode: 0700}]"+pod), "mayBlock: true"},
		{writing("{kind: file, path: ../x, mode: 0600}"), "f:4: steps[0].write[0].path must be a clean path"},
		{writing("{kind: file, path: /etc/x, mode: 0600}"), "path must be a clean path"},
		{writing("{kind: link, path: l, target: /}, {kind: file, path: l/x, mode: 0600}"), `write[1].path needs an earlier entry that makes "l" a dir`},
		{writing("{kind: link, path: l, target: /}, {kind: dir, path: l, mode: 0700}"), "write[1].kind cannot change"},
		{writing("{kind: file, path: x, mode: 0600, target: ../y}"), "target must be an earlier file"},
		{writing("{kind: link, path: l, target: ../../y, outside: true}"), "target outside the volume is"},
		{writing("{kind: fifo, path: data, mode: 0600}"), "probe must be a regular file"},
		{on("kind: local", "\n- write: [{kind: dir, path: d, mode: 0744}]\n- pod: {runAsUser: 5}"), `f:5: steps[1] cannot be observed`},
		{writing("{kind: file, path: x}"), "mode is missing"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, _, err := readText(c.text)
			gomega.NewWithT(t).Expect(err).To(gomega.MatchError(gomega.ContainSubstring(c.want)))
		})
	}
}

func FuzzAnAcceptedCaseCanBeWrittenDown(f *testing.F) {
	for _, id := range []string{
		"walk/hard-link", "kubelet/restart/csi", "content/projected/update", "sub-path/missing", "field/local-in-use", "policy-change/file-to-none", "read-only/claim",
	} {
		f.Add(asYAML(f, id))
	}
	f.Fuzz(func(t *testing.T, text string) {
		e, _, err := readText(text)
		if err != nil || len(e.Steps) == 0 {
			return
		}
		if _, err := recipe.Of(t.Context(), &suite{experiments: []experiment{e}}, name+"/"+e.ID, recipe.Options{}); err != nil {
			t.Error(err)
		}
	})
}
