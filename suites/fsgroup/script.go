package fsgroup

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/observe"
	"github.com/podproof/podproof/framework/recipe"
	"github.com/podproof/podproof/framework/storage"
)

// A script comes from the runner itself, on a cluster that prints its actions. This file holds what a reader does
// differently: a run watches and parses, where a reader waits and looks.

// WriteOut implements recipe.Author.
func (s *suite) WriteOut(ctx context.Context, id string, script *recipe.Script) error {
	e, err := s.experiment(id)
	if err != nil {
		return err
	}
	if e.disruptive() {
		// This stands for the run's own refusal to touch a kubelet on someone else's cluster.
		node := script.Node(script.Cluster.Node())
		script.Note("It ends or pauses a kubelet from a privileged pod, and so refuses any node but kind's.")
		script.Step("Stop here unless that is a kind node.")
		script.Run(script.Kubectl("", "get", "node", node, "-o", "jsonpath={.spec.providerID}") +
			" | grep -q ^kind:// || { echo 'this case interrupts the kubelet, and runs only on kind' >&2; exit 1; }")
	}
	r, err := newRunner(ctx, cases.Env{Cluster: script.Cluster, Storage: storage.New(script.Cluster, storage.Options{Subject: s.subject}), Progress: func(string) {}}, name)
	if err != nil {
		return err
	}
	t := newTrial(e.on(r.Storage), func(o cases.Outcome) { script.Expected, err = o.Expected, o.Err })
	t.settings = e.asDeclared(script.Cluster.Node().Kubelet)
	r.run(ctx, []*trial{t})
	rule := e.Rule
	if e.Vendor != nil {
		script.Note("A run takes its expectation from the class. This one is for fsGroupPolicy File, and a new root of 0:0 0755.")
		predictions := e.predict(t.settings)
		rule = e.ruleOf(&predictions[len(predictions)-1])
		script.Expected, _ = e.expectation(predictions)
	}
	script.Rule, script.Statement, script.Basis = rule.Name, rule.Sentence, rule.Basis
	return cmp.Or(t.err, err)
}

// blockedWait is how long a reader waits for a pod that may never start.
const blockedWait = time.Minute

func (b *batch) printWait(ctx context.Context) error {
	b.Storage.AwaitAttached(b.trials[0].stored, b.pod)
	err := b.Cluster.WaitReady(ctx, b.pod, either(b.step.MayBlock, blockedWait, b.node.Timeout()))
	if b.step.MayBlock {
		b.script.MayFail()
	}
	if err == nil && (b.step.MayBlock || b.step.Event != "") {
		_, err = b.Cluster.Events(ctx, b.pod)
	}
	return err
}

// statFormat gives what `ls -ln` would, with the mode in octal too.
const statFormat = "%A %u:%g %04a"

func (b *batch) printLook(t *trial, moment facts.Moment) {
	script, v := b.script, t.newView(b.at, moment)
	script.Heading(cmp.Or(v.Look.String(), "observed"))
	// The pod may not have started, and a user or a squashed root may meet a closed directory.
	orGoOn := either(b.step.MayBlock || b.step.Pod.RunAsUser != nil || t.Volume.RootSquash, " || true", "")
	find := func(format string, args ...string) string {
		return script.Exec(b.pod, b.lister(), slices.Concat([]string{"find"}, args, []string{"-exec", "stat", "-c", format, "{}", "+"})...)
	}
	if filler := path.Join(t.mountPath(), facts.Filler); b.step.Mount.SubPath == "" && t.Steps[0].Fill && t.marked {
		script.Run(find(statFormat+" %n", append(t.roots(), "!", "-path", filler+"/*")...) + orGoOn)
		script.Run(find(statFormat, filler, "-mindepth", "1") + " | sort | uniq -c" + orGoOn)
	} else if t.Volume.isImage() {
		script.Run(find(statFormat+" %n", t.mountPath(), path.Join(t.mountPath(), path.Dir(imageProbe)), path.Join(t.mountPath(), imageProbe), "-maxdepth", "0"))
	} else {
		script.Run(find(statFormat+" %n", t.roots()...) + orGoOn)
	}
	attempt := either(v.Probe == "", []string{t.mountPath()}, []string{t.mountPath(), v.Probe})
	script.Run(script.Exec(b.pod, userContainer, fixtures.Script("show-access", attempt...)...) + orGoOn)
}

// printWrite gives each entry a line. A reader needs no marker file to know the volume.
func (b *batch) printWrite(t *trial, files []observe.File) {
	b.script.Step("Write as " + either(t.restricted, "the files' owner", "root") + ". Each line is a kind, a path, an owner, a mode and a link's target.")
	lines := []string{b.script.Exec(b.pod, b.lister(), fixtures.Script("write-entries")...)}
	for _, f := range files {
		if path.Base(f.Path) != t.marker() {
			lines = append(lines, b.script.Words(f.Args()...))
		}
	}
	b.script.Run(strings.Join(lines, " \\\n  "))
	t.marked = true
}

// printNudges repeats a change to the pod until its volume has the new content.
func (b *batch) printNudges(t *trial) {
	script, changing := b.script, path.Join(t.mountPath(), t.Volume.Items[t.Volume.changingItem()].Path)
	script.Run(script.Kubectl(b.namespace, "label", "pod", b.pod.Name, "--overwrite", contentLabel+"="+secondContent))
	script.Until(script.Exec(b.pod, b.lister(), "grep", "-q", secondContent, changing)+" 2>/dev/null",
		script.Kubectl(b.namespace, "annotate", "pod", b.pod.Name, "--overwrite")+` "podproof.dev/nudge=$(date +%s)"`)
	script.Run("sleep 1")
}
