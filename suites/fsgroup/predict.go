package fsgroup

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

// setting is all that the rules are told of the cluster at one step. It is read before the step's pod is observed.
type setting struct {
	kubelet *version.Version
	// server is set at a step that changes a policy.
	server *version.Version
	volume ownership.Volume
	// accounts are those of the pod's image, and strictGroups is true if the pod has the runtime ignore them.
	accounts     ownership.Accounts
	strictGroups bool
	// A vendor's volume need not take its seed as written, so its rules start from the last listing before the mount.
	listed ownership.Tree
	seeded bool
}

// declared is the volume as the case means the pod of this step to meet it.
func (e *experiment) declared(at int) ownership.Volume {
	spec, current := e.Volume.spec(), e.Steps[at]
	v := ownership.Volume{
		Plugin: e.Volume.plugin(), Inline: spec.Kind == storage.CSIInline, FSType: spec.FSType, MountPermissions: e.Volume.MountPermissions.or(0),
		RootSquash: spec.RootSquash, OnNFS: spec.MountsNFS(), MountGroup: spec.Driver.MountGroup, MountOptions: e.Volume.options(),
		ReadOnly: current.Mount.ClaimReadOnly || spec.ReadOnly && spec.Kind == storage.CSIInline,
	}
	policy := spec.Driver.Policy
	for i, s := range e.Steps[:at+1] {
		v.InUse = v.InUse || i < at && s.Keep && s.node() == current.node()
		policy = cmp.Or(s.SetPolicy, policy)
	}
	if policy != storage.PolicyNoObject {
		v.Policy = storagev1.FSGroupPolicy(either(policy == storage.PolicyOmitted, storage.PolicyReadWriteOnce, policy))
	}
	if v.Plugin == ownership.CSI {
		v.AccessModes = spec.AccessModes
	}
	if e.Vendor != nil {
		v.MountGroup, v.RootSquash = e.Vendor.MountGroup, e.Vendor.RootSquash
	}
	return v
}

// stockAccounts is the one membership in the stock shell image. A run reads its image's own.
var stockAccounts = ownership.Accounts{
	Users:  []ownership.User{{Name: "root"}},
	Groups: []ownership.Group{{Name: "wheel", GID: 10, Members: []string{"root"}}},
}

// asDeclared returns the settings of a cluster that is just as the case declares, with the stock shell image.
func (e *experiment) asDeclared(kubernetes *version.Version) []setting {
	settings := make([]setting, len(e.Steps))
	for at, s := range e.Steps {
		strict := s.Pod != nil && s.Pod.GroupsPolicy == corev1.SupplementalGroupsPolicyStrict
		settings[at] = setting{kubelet: kubernetes, server: kubernetes, volume: e.declared(at), accounts: stockAccounts, strictGroups: strict}
	}
	if e.Vendor == nil {
		return settings
	}
	// On paper a class is a CSI driver's with the policy File, and its volume takes each seed as it is written.
	for at := range settings {
		settings[at].volume.Plugin, settings[at].volume.Policy = ownership.CSI, storagev1.FileFSGroupPolicy
	}
	for _, p := range e.predict(settings) {
		if p.step > 0 {
			settings[p.step].listed, settings[p.step].seeded = p.before, len(p.before) > 1
		}
	}
	return settings
}

// prediction is a view that the rules expect.
type prediction struct {
	view
	setting
	ownership.Decision
	rules []rules.Rule
	// before is the whole volume as the kubelet found it.
	before ownership.Tree
}

// model follows a case's steps on paper.
type model struct {
	*experiment
	settings []setting
	tree     ownership.Tree
	// seen is true once a pod has listed the whole of tree.
	seen        bool
	predictions []prediction
}

// predict follows as many steps as it has settings for.
func (e *experiment) predict(settings []setting) []prediction {
	m, steps := model{experiment: e, settings: settings, tree: e.Volume.newTree()}, e.Steps[:len(settings)]
	if e.Volume.plugin() == ownership.EmptyDir {
		m.tree = ownership.NewEmptyDir(e.Volume.InMemory, e.Volume.Mode.or(ownership.OpenMode))
	} else if e.Volume.isImage() {
		m.tree = stockImage
	}
	for at, s := range steps {
		if s.Pod != nil {
			m.start(at)
		}
		if files := s.written(); len(files) > 0 {
			m.tree, m.seen = overlay(m.tree, files...), true
		}
		switch s.Then {
		case updateContent:
			result := m.mount(at)
			result.Rules = append(result.Rules, ownership.ContentRewalked)
			m.look(at, facts.AfterUpdate, result)
		case restartKubelet:
			m.look(at, facts.AfterRestart, ownership.Remount(settings[at].kubelet, s.Pod.forRules(), settings[at].volume, m.tree))
		}
	}
	for at, s := range slices.Backward(steps) {
		if s.Keep && e.Vendor == nil {
			m.seen = false
			m.look(at, facts.Afterwards, ownership.Result{Tree: m.tree})
		}
	}
	return m.predictions
}

func (m *model) mount(at int) ownership.Result {
	pod, live := m.Steps[at].Pod.forRules(), m.settings[at]
	if m.Volume.plugin().HoldsContent() {
		return m.Volume.project(live.kubelet, pod)
	}
	return ownership.Mount(live.kubelet, pod, live.volume, m.tree)
}

func (v volume) project(kubelet *version.Version, pod ownership.Pod) ownership.Result {
	items := make([]ownership.Item, len(v.Items))
	for i, it := range v.Items {
		items[i] = ownership.Item{Path: it.Path, Mode: cmp.Or(it.Mode, v.DefaultMode).or(0o644), User: cmp.Or(it.User, v.DefaultUser), Token: it.isToken()}
	}
	return ownership.Project(kubelet, pod, v.plugin(), items)
}

// leftUnfinished reports whether the step's pod starts on a half-walked volume.
func (e *experiment) leftUnfinished(at int) bool {
	return e.Steps[at].Interrupt == killKubelet && e.Volume.plugin() == ownership.Local
}

func (m *model) start(at int) {
	s, live := m.Steps[at], m.settings[at]
	if live.listed != nil {
		m.tree = live.listed
	}
	result := m.mount(at)
	// A vendor's mount is judged only once it has happened.
	result.Blocked = result.Blocked && m.Vendor == nil
	if m.leftUnfinished(at) {
		result = ownership.Result{Tree: m.tree, Rules: []rules.Rule{ownership.LocalCutShort}}
	}
	if _, exists := result.Tree[s.Mount.SubPath]; !exists && s.Mount.SubPath != "" {
		result.Tree[s.Mount.SubPath] = ownership.NewSubPath(result.Tree[ownership.Root], live.volume.MountOptions)
	}
	if files := s.written(); s.writesFirst() && len(files) > 0 {
		result.Tree, m.seen = overlay(result.Tree, files...), false
	}
	for rule, applies := range map[rules.Rule]bool{
		ownership.ReadOnlyElsewhere:    s.Mount.ReadOnly || m.Volume.ReadOnly && m.Volume.kind().stored == storage.CSIStatic,
		ownership.EmptyDirMode:         m.Volume.Mode != nil && !m.Volume.InMemory,
		ownership.EmptyDirModeHidden:   m.Volume.Mode != nil && m.Volume.InMemory,
		ownership.OptionInheritsGroup:  live.volume.InheritsGroup,
		ownership.NewDisk:              m.Volume.FileSystem != "",
		ownership.SubmountWritable:     m.Volume.Submount && s.Mount.ReadOnly && !s.Mount.RecursiveReadOnly,
		ownership.RecursiveReadOnly:    s.Mount.RecursiveReadOnly,
		ownership.SubPath:              s.Mount.SubPath != "",
		ownership.ProcessGroups:        s.Pod.FSGroup != nil || len(s.Pod.SupplementalGroups) > 0 || m.Volume.GIDAnnotation != "",
		ownership.GroupsMerged:         s.Pod.GroupsPolicy == corev1.SupplementalGroupsPolicyMerge,
		ownership.GroupsStrict:         s.Pod.GroupsPolicy == corev1.SupplementalGroupsPolicyStrict,
		ownership.RunAsGroup:           s.Pod.RunAsGroup != nil,
		ownership.InitAfterWalk:        s.writesFirst(),
		ownership.UserNamespaceSameIDs: s.Pod.inUserNamespace(),
		ownership.PolicyMutable:        s.SetPolicy != "",
		ownership.WalkRootLast:         s.Interrupt == killKubelet,
		ownership.ProgressEvents:       s.Interrupt == pauseKubelet,
	} {
		if applies {
			result.Rules = append(result.Rules, rule)
		}
	}
	p := m.look(at, "", result)
	progress := s.Interrupt == pauseKubelet && ownership.ReportsProgress(live.kubelet, m.Volume.plugin())
	p.noteStart(s, s.SetPolicy != "" && ownership.CanPatchPolicy(live.server), either(s.Event == eventProgress, progress, result.AlreadyMounted))
	if s.MayBlock && result.Blocked {
		p.Start = either(slices.Contains(result.Rules, ownership.UserNamespaceNoNFS), facts.PodNotMapped, facts.PodBlocked)
	}
}

// noteStart adds the facts that the step asks for, about how its pod came to start.
func (v *view) noteStart(s step, patched, hadEvent bool) {
	if s.SetPolicy != "" {
		v.Patch = either(patched, facts.PatchAccepted, facts.PatchRefused)
	}
	if s.MayBlock {
		v.Start = facts.PodStarted
	}
	if s.Event != "" {
		v.EventReason, v.Event = s.Event, either(hadEvent, facts.EventPresent, facts.EventAbsent)
	}
}

// look records how the pod of a step finds the result.
func (m *model) look(at int, moment facts.Moment, result ownership.Result) *prediction {
	s := m.Steps[at]
	p := prediction{view: m.newView(at, moment), setting: m.settings[at], rules: result.Rules, before: m.tree}
	p.Decision = ownership.Decide(p.kubelet, s.Pod.forRules(), p.volume)
	if !result.Blocked {
		whole := s.Mount.SubPath == ""
		if m.seen && whole {
			p.Change = facts.ChangeBetween(m.tree, result.Tree)
		}
		m.tree, m.seen = result.Tree, whole
		p.Tree = subtree(m.tree, s.Mount.SubPath)
		if m.pointsOutside() {
			p.Outside = overlay(nil, outsideFiles...)
		}
		m.try(&p)
	}
	m.predictions = append(m.predictions, p)
	return &m.predictions[len(m.predictions)-1]
}

// try predicts the groups of the pod's user, and what that user can do.
func (m *model) try(p *prediction) {
	s, content := m.Steps[p.step], m.Volume.plugin().HoldsContent()
	groups := slices.Concat(s.Pod.SupplementalGroups, either(p.strictGroups, nil, p.accounts.GroupsOf(s.Pod.user())))
	if group, err := strconv.ParseInt(m.Volume.GIDAnnotation, 10, 64); err == nil {
		groups = append(groups, group)
	}
	if m.Vendor != nil && !p.seeded {
		p.Probe = ""
	}
	process := ownership.NewProcess(s.Pod.forRules(), s.Pod.user(), s.Pod.group(), groups...)
	probe := either(content, path.Join(ownership.Generation, p.Probe), p.Probe)
	writable := !content && !m.Volume.isImage() && !s.Mount.ReadOnly && !p.volume.ReadOnly && !p.volume.MountedReadOnly
	inWritableSubmount := m.Volume.Submount && !s.Mount.RecursiveReadOnly && strings.HasPrefix(probe, storage.Submount+"/")
	// A server that chooses owners and modes has to let the user in, whatever it chooses.
	open := m.Vendor != nil && m.Vendor.ServerOwnership && writable
	permission := func(allowed bool) facts.Permission { return either(allowed || open, facts.Allowed, facts.Denied) }
	created, mayCreate := process.Create(p.Tree, p.volume.MountOptions)
	p.Groups, p.Access = process.Groups, facts.Access{
		Read:   permission(process.CanRead(p.Tree, probe)),
		Write:  permission((writable || inWritableSubmount) && process.CanWrite(p.Tree, probe)),
		Create: permission(writable && mayCreate), Created: created,
	}
}

func subtree(tree ownership.Tree, top string) ownership.Tree {
	if top == "" {
		return tree
	}
	sub := ownership.Tree{ownership.Root: tree[top]}
	for name, entry := range tree {
		if below, ok := strings.CutPrefix(name, top+"/"); ok {
			sub[below] = entry
		}
	}
	return sub
}

// overlay returns a copy of the tree with the files written.
func overlay(tree ownership.Tree, files ...file) ownership.Tree {
	written := ownership.Tree{}
	maps.Copy(written, tree)
	for _, f := range files {
		written[f.Path] = f.entry()
	}
	return written
}
