package fsgroup

import (
	"cmp"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/input/casefile"
	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/recipe"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

// The checks refuse what the runner would drop, or the rules could not follow, so that no verdict is about something else.

const (
	mostSteps   = 20
	mostEntries = 200
)

var (
	policies = []storage.Policy{storage.PolicyFile, storage.PolicyNone, storage.PolicyReadWriteOnce}
	oneWord  = regexp.MustCompile(`^[\w.-]{0,63}$`)
)

func (v volume) check(at document.Place) error {
	names := lists.Map(volumeKinds, func(kind volumeKind) string { return kind.name })
	if err := cmp.Or(
		document.OneOf(at.Key("kind"), v.Kind, names...),
		document.OneOfOrNone(at.Key("driver", "fsGroupPolicy"), v.Driver.Policy, append(slices.Clone(policies), storage.PolicyOmitted, storage.PolicyNoObject)...),
		document.OneOfOrNone(at.Key("driver", "backing"), v.Driver.Backing, storage.BackingDirectory, storage.BackingNFS, storage.BackingAny),
		document.OneOfOrNone(at.Key("fileSystem"), v.FileSystem, fileSystems...), v.checkMountOptions(at),
		document.AccessModes(at.Key("accessModes"), v.AccessModes), document.AccessModes(at.Key("claimAccessModes"), v.ClaimAccessModes),
	); err != nil {
		return err
	}
	kind, content, offered := v.kind(), v.plugin().HoldsContent(), either(len(v.AccessModes) == 0, accessModes{rwo}, v.AccessModes)
	const misplaced = "does not apply to this %s volume"
	refuse := casefile.Refuser{At: at}
	refuse.If(v.InMemory && kind.plugin != ownership.EmptyDir, "inMemory", misplaced, kind.name)
	refuse.If(v.DefaultMode != nil && !content, "defaultMode", misplaced, kind.name)
	refuse.If(v.Mode != nil && kind.plugin != ownership.EmptyDir, "mode", misplaced, kind.name)
	refuse.If(v.Mode.or(0) > ownership.Sticky|ownership.OpenMode, "mode", "must be from 0000 to 1777")
	refuse.If(v.DefaultUser != nil && !content, "defaultUser", misplaced, kind.name)
	refuse.If(!isID(v.DefaultUser), "defaultUser", idRange)
	refuse.If(len(v.Items) > 0 && !content, "items", misplaced, kind.name)
	refuse.If(len(v.Items) == 0 && kind.plugin == ownership.Projected, "items", "is missing: a projected volume needs some")
	refuse.If(len(v.Items) > mostEntries, "items", "has more than the limit of %d", mostEntries)
	refuse.If(!isItemMode(v.DefaultMode), "defaultMode", "must be from 0001 to 0777")
	refuse.If(v.MountPermissions != nil && v.MountPermissions.Mode == 0, "mountPermissions", "of 0000 means none; leave it out")
	refuse.If(!oneWord.MatchString(v.FSType), "fsType", "must be one word")
	refuse.If(!oneWord.MatchString(v.GIDAnnotation) || strings.HasPrefix(v.GIDAnnotation, "-"), "gidAnnotation", "must be a group's number, or one word")
	refuse.If(slices.Contains(offered, rwop) && len(offered) > 1, "accessModes", "cannot have ReadWriteOncePod beside another mode")
	refuse.If(slices.ContainsFunc(v.ClaimAccessModes, func(mode corev1.PersistentVolumeAccessMode) bool { return !slices.Contains(offered, mode) }),
		"claimAccessModes", "must be among accessModes, or the claim never binds")
	refuse.If(kind.stored == storage.Class && v.Ephemeral, "ephemeral", misplaced, kind.name)
	refuse.If(kind.stored == storage.Class && len(v.AccessModes) > 0, "accessModes", misplaced, kind.name)
	refuse.If(kind.stored == storage.CSIInline && v.Driver.Policy == storage.PolicyNoObject, "driver", "needs a CSIDriver object to allow an inline volume")
	// Storage is asked about one setting at a time, so that its refusal gets a place.
	for _, setting := range []struct {
		key  string
		only volume
	}{
		{"driver", volume{Driver: v.Driver}}, {"ephemeral", volume{Ephemeral: v.Ephemeral}},
		{"accessModes", volume{AccessModes: v.AccessModes}}, {"claimAccessModes", volume{ClaimAccessModes: v.ClaimAccessModes}},
		{"fsType", volume{FSType: v.FSType}}, {"mountPermissions", volume{MountPermissions: v.MountPermissions}},
		{"fileSystem", volume{FileSystem: v.FileSystem}}, {"mountOptions", volume{MountOptions: v.MountOptions}}, {"submount", volume{Submount: v.Submount}},
		{"readOnly", volume{ReadOnly: v.ReadOnly}}, {"gidAnnotation", volume{GIDAnnotation: v.GIDAnnotation}},
		{"rootSquash", volume{Driver: v.Driver, RootSquash: v.RootSquash}}, {"kubeletCreates", volume{KubeletCreates: v.KubeletCreates}},
	} {
		setting.only.Kind = v.Kind
		alone := setting.only.withDefaults().spec()
		refuse.If(!reflect.ValueOf(alone).IsZero() && alone.Validate() != nil, setting.key, misplaced, kind.name)
	}
	return refuse.Err
}

func (v volume) checkMountOptions(at document.Place) error {
	refuse := casefile.Refuser{At: at}
	for i, option := range v.MountOptions {
		refuse.Err = cmp.Or(refuse.Err, document.OneOf(at.Key("mountOptions").Item(i), option, "ro", "grpid", "nosuid", "nodev", "noexec", "noatime"))
	}
	refuse.If(v.options().InheritsGroup && v.FileSystem == "", "mountOptions", "can have grpid only with a fileSystem")
	refuse.If(v.options().MountedReadOnly && v.plugin() != ownership.Local, "mountOptions", "can have ro only on a local volume")
	return refuse.Err
}

func isItemMode(mode *fileMode) bool { return mode == nil || mode.Mode > 0 && mode.Mode <= 0o777 }

func isID(ids ...*int64) bool {
	return !slices.ContainsFunc(ids, func(id *int64) bool { return id != nil && (*id < 0 || *id > math.MaxInt32) })
}

const (
	idRange            = "must be from 0 to 2147483647"
	idsInUserNamespace = 65536
)

// highestID is that of any user or group in the case.
func (e *experiment) highestID() int64 {
	annotated, _ := strconv.ParseInt(e.Volume.GIDAnnotation, 10, 64) // Another word adds no group.
	ids := []int64{annotated, ptr.Deref(e.Volume.DefaultUser, 0)}
	for _, it := range e.Volume.Items {
		ids = append(ids, ptr.Deref(it.User, 0))
	}
	for _, s := range e.Steps {
		if s.Pod != nil {
			ids = append(append(ids, s.Pod.SupplementalGroups...), s.Pod.user(), s.Pod.group(), ptr.Deref(s.Pod.FSGroup, 0))
		}
		for _, f := range s.Write {
			ids = append(ids, f.UID, f.GID)
		}
	}
	return slices.Max(ids)
}

// checkTarget holds a case to the driver under test if there is one, and keeps from that driver what needs podproof's own.
func (e *experiment) checkTarget(top document.Place) error {
	onClass, refuse := e.Volume.Kind == classKind, casefile.Refuser{At: top.Key("volume")}
	refuse.If(onClass && e.Vendor == nil, "kind", "is class, which needs a driver under test; name one with --storage-class")
	refuse.If(!onClass && e.Vendor != nil, "kind", "must be class, since a driver is under test")
	refuse.If(onClass && e.Volume.Ephemeral && (len(e.Steps) > 1 || e.anyStep(func(s step) bool { return s.Pod == nil })), "ephemeral", "goes with its pod, so it takes one step")
	for at, s := range e.Steps {
		refuse.At = top.Key("steps").Item(at)
		refuse.If(onClass && s.Fill, "fill", notOnClass)
		refuse.If(onClass && s.MayBlock, "mayBlock", notOnClass)
		refuse.If(onClass && s.Event != "", "event", notOnClass)
		refuse.If(onClass && s.Then != "", "then", notOnClass)
		refuse.If(onClass && s.Interrupt != "", "interrupt", notOnClass)
		refuse.If(onClass && s.Pod == nil && at == len(e.Steps)-1, "pod", "is missing: the last mount of a class is the one that is judged")
		refuse.If(onClass && slices.ContainsFunc(s.Write, func(f file) bool { return f.Outside }), "write", "cannot point outside a volume of a class")
		if s.After != "" {
			refuse.Err = cmp.Or(refuse.Err, e.checkAfter(refuse.At, at))
		}
	}
	return refuse.Err
}

func (e *experiment) checkAfter(place document.Place, at int) error {
	s, earlier := e.Steps[at], e.Steps[:at]
	refuse := casefile.Refuser{At: place, Err: document.OneOf(place.Key("after"), s.After, storage.Operations()...)}
	refuse.If(e.Vendor == nil, "after", "applies only to a volume of a class")
	refuse.If(s.Pod == nil, "pod", "is missing, and only a pod can show what became of the volume")
	refuse.If(!slices.ContainsFunc(earlier, func(s step) bool { return len(s.Write) > 0 }), "after", "needs an earlier step that writes")
	refuse.If(slices.ContainsFunc(earlier, func(s step) bool { return s.Keep }), "after", "needs a volume that no pod mounts, and an earlier one is kept")
	refuse.If(s.Mount.SubPath != "" || at > 0 && earlier[at-1].Mount.SubPath != "", "after", "needs the whole volume, and no subPath, in this step and the one before")
	return refuse.Err
}

const notOnClass = "does not apply to a volume of a class"

func (e *experiment) checkSteps(top document.Place) error {
	refuse := casefile.Refuser{At: top}
	refuse.If(!e.anyStep(func(s step) bool { return s.Pod != nil }), "steps", "needs one with a pod, such as `- pod: {fsGroup: 2000}`")
	refuse.If(len(e.Steps) > mostSteps, "steps", "has more than the limit of %d", mostSteps)
	refuse.If(!e.Volume.isStored() && len(e.Steps) > 1, "steps", "can be only one, since this volume goes with its pod")
	if refuse.Err != nil {
		return refuse.Err
	}
	first := e.Steps[0]
	refuse.If(e.Volume.isImage() && (len(first.Write) > 0 || first.Mount != mount{} || first.Then != "" || first.Keep || e.Probe != ""),
		"steps", "can have nothing but a pod on an image volume, whose probe is always "+imageProbe)
	refuse.If(e.Volume.spec().Kind == storage.Class && (first.Pod != nil || !first.writes(ownership.Root)),
		"steps", "must start with one that only writes, and sets the root: the class makes it as it likes")
	for at := range e.Steps {
		place := top.Key("steps").Item(at)
		refuse.Err = cmp.Or(refuse.Err, e.checkWriting(place, at), e.checkPod(place, at))
	}
	return refuse.Err
}

func (e *experiment) checkWriting(place document.Place, at int) error {
	s, spec, refuse := e.Steps[at], e.Volume.spec(), casefile.Refuser{At: place}
	writes := len(s.Write) > 0
	if s.Pod == nil {
		refuse.If(!writes, "pod", "is missing, and nothing is written; a pod without fsGroup is `pod: {}`")
		refuse.If(s.SetPolicy != "" || s.Mount != mount{} || s.Interrupt != "" || s.MayBlock || s.Event != "" || s.Then != "" || s.Keep,
			"pod", "is missing, and a step without one can only write")
	} else {
		refuse.If(writes && s.Pod.RunAsUser != nil && !s.Pod.hasRoot(), "write", "needs root, which runAsUser takes out of the pod")
		refuse.If(writes && (spec.RootSquash || spec.ReadOnly || e.Volume.options().MountedReadOnly || s.MayBlock || s.Mount != mount{}),
			"write", "needs root's rights over the whole volume; give it a step of its own, without a pod")
	}
	refuse.If(writes && e.Volume.plugin().HoldsContent(), "write", "does not apply to a volume that the kubelet fills")
	refuse.If(writes && spec.FileSystem != "" && e.Volume.options().MountedReadOnly, "write", "does not apply to a disk that is mounted read-only")
	refuse.If(s.Fill && spec.FileSystem != "", "fill", "does not fit on the small disk of a fileSystem")
	refuse.If(len(s.Write) > mostEntries, "write", "has more than the limit of %d entries", mostEntries)
	refuse.If(s.Fill && (!writes || at > 0), "fill", "belongs in the first step, beside write")
	return refuse.Err
}

func (e *experiment) checkPod(place document.Place, at int) error {
	s, spec := e.Steps[at], e.Volume.spec()
	if s.Pod == nil {
		return nil
	}
	settings := casefile.Refuser{At: place.Key("pod"), Err: cmp.Or(
		document.OneOfOrNone(place.Key("pod", "fsGroupChangePolicy"), s.Pod.ChangePolicy, corev1.FSGroupChangeAlways, corev1.FSGroupChangeOnRootMismatch),
		document.OneOfOrNone(place.Key("pod", "supplementalGroupsPolicy"), s.Pod.GroupsPolicy, corev1.SupplementalGroupsPolicyMerge, corev1.SupplementalGroupsPolicyStrict),
		document.OneOfOrNone(place.Key("setPolicy"), s.SetPolicy, policies...),
		document.OneOfOrNone(place.Key("interrupt"), s.Interrupt, killKubelet, pauseKubelet),
		document.OneOfOrNone(place.Key("event"), s.Event, eventAlreadyMounted, eventProgress),
		document.OneOfOrNone(place.Key("then"), s.Then, updateContent, restartKubelet),
	)}
	isCSIClaim := slices.Contains([]storage.Kind{storage.CSIStatic, storage.CSIDynamic, storage.UnderTest}, spec.Kind) && !spec.Ephemeral
	settings.If(!isID(s.Pod.FSGroup), "fsGroup", idRange)
	settings.If(!isID(s.Pod.RunAsUser), "runAsUser", idRange)
	settings.If(!isID(s.Pod.RunAsGroup), "runAsGroup", idRange)
	settings.If(s.Pod.inUserNamespace() && e.highestID() >= idsInUserNamespace, "hostUsers", "leaves the pod only the ids below %d", idsInUserNamespace)
	settings.If(s.Pod.inUserNamespace() && (e.Vendor != nil || spec.Driver.Backing == storage.BackingAny), "hostUsers",
		"needs a volume whose file system is known: no class, and a driver's backing of directory or nfs")
	settings.If(s.Pod.InitContainer && (e.Vendor != nil || s.Fill), "initContainer", "works neither on a class nor with fill")
	settings.If(slices.ContainsFunc(s.Pod.SupplementalGroups, func(id int64) bool { return !isID(&id) }), "supplementalGroups", idRange)
	settings.If(s.Pod.SecondNode && !isCSIClaim && e.Volume.plugin() != ownership.NFS, "secondNode", "needs an nfs volume, or a claim on a CSI one")

	mounting := casefile.Refuser{At: place.Key("mount"), Err: settings.Err}
	isClaim := e.Volume.isStored() && !spec.Ephemeral && !slices.Contains([]storage.Kind{storage.HostPath, storage.NFS, storage.CSIInline}, spec.Kind)
	mounting.If(s.Mount.ClaimReadOnly && !isClaim, "claimReadOnly", "needs a volume that the pod reaches through a claim")
	mounting.If(s.Mount.RecursiveReadOnly && !s.Mount.ReadOnly, "recursiveReadOnly", "needs readOnly")
	mounting.If(s.Mount.SubPath != "" && (spec.Submount || e.Volume.options().MountedReadOnly), "subPath", "has no rule beside submount or the option ro")
	mounting.If(s.Mount.SubPath != "" && e.Volume.plugin().HoldsContent(), "subPath", "has no rule for a volume that the kubelet fills")

	refuse := casefile.Refuser{At: place, Err: mounting.Err}
	refuse.If(s.SetPolicy != "" && (e.Volume.plugin() != ownership.CSI || spec.Driver.Policy == storage.PolicyNoObject), "setPolicy", "needs a CSI volume with a CSIDriver object")
	refuse.If(s.MayBlock && (at != len(e.Steps)-1 || s.Keep || s.Then != "" || s.Event != "" || s.SetPolicy != ""),
		"mayBlock", "belongs in the last step, with nothing but pod and mount")
	refuse.If(s.Then == updateContent && e.Volume.changingItem() < 0, "then", "needs a volume with content other than a token")
	refuse.If(s.Then == restartKubelet && e.Volume.plugin().HoldsContent(), "then", "has no rule for a volume that the kubelet fills")
	refuse.If(s.Keep && at < len(e.Steps)-1 && slices.Contains(spec.AccessModes, rwop), "keep", "leaves no later pod a ReadWriteOncePod volume")
	if s.Interrupt != "" {
		action := ownership.Decide(recipe.AnyKubernetes, s.Pod.forRules(), e.declared(at)).Action
		refuse.If(at != 1 || !e.Steps[0].Fill || e.Steps[0].Pod != nil, "interrupt", "belongs in the second step, after one that has fill and no pod")
		refuse.If(action != ownership.Walk && action != ownership.WalkUnlessRootMatches || *s.Pod.FSGroup == seedGroup,
			"interrupt", "needs a walk by the kubelet, to another group than the filler's %d", seedGroup)
	}
	return refuse.Err
}
