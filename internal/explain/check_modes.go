package explain

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/finding"
)

// strictFile suggests a file that its program refuses if the group may read it.
var strictFile = regexp.MustCompile(`(?i)ssh|id_(rsa|ecdsa|ed25519)|key-?file|pgpass|cookie|netrc`)

// modeWidened passes over a volume that only init containers mount: copying from there is the cure.
func modeWidened(s subject, v *Volume, volumes []Volume) []finding.Finding {
	c := contentOf(v.spec)
	if s.settings.FSGroup == nil || slices.ContainsFunc(c.modes, refused) {
		return nil
	}
	for _, m := range mountersOf(s.Spec, v.Name) {
		for _, item := range m.sees(c.items) {
			if m.first || item.Token || item.Mode&0o77 != 0 {
				continue
			}
			names := strings.Join([]string{v.Name, m.mount.MountPath, item.Path}, " ")
			strict := strictFile.MatchString(names)
			// A closed mode on a ConfigMap is most often that of a script.
			if !strict && (v.spec.ConfigMap != nil || v.spec.DownwardAPI != nil || item.Mode&0o100 != 0) {
				continue
			}
			// Only the wider mode lets such a user read the file, so that is what was meant.
			if !strict && m.notRoot && !strings.Contains(strings.ToLower(names), "key") {
				continue
			}
			severity, result := finding.Warning, "and a program that insists on a private key, such as mongod, or ssh run as root, may refuse that"
			if !m.isRoot() && !strict {
				severity, result = finding.Info, "which lets a user other than root read it at all, though a program that insists on a private key may refuse that"
			}
			after := ownership.Project(anyKubelet[0], s.settings, v.backings[0].volume.Plugin, []ownership.Item{item}).Tree[path.Join(ownership.Generation, item.Path)]
			return found(finding.ModeWidened, severity, m.Name, keepMode(s, volumes, item.Mode), "Under fsGroup, mode %s becomes %s for %s of volume %s, %s.",
				item.Mode, after.Mode, fileWords(item), v.Name, result)
		}
	}
	return nil
}

func keepMode(s subject, volumes []Volume, mode ownership.Mode) finding.Change {
	if !slices.ContainsFunc(volumes, func(v Volume) bool {
		return v.lasts() || slices.ContainsFunc(mountersOf(s.Spec, v.Name), func(m mounter) bool { return !m.isRoot() })
	}) {
		return finding.Change{
			What:  "Remove fsGroup: every container that mounts a volume runs as root, and needs none.",
			Patch: `{"securityContext":{"fsGroup":null}}`,
			Risk:  "A process that gives up root after its start loses the group too.",
		}
	}
	return finding.Change{
		What: fmt.Sprintf("Mount it only in an init container of the same user, which copies it to an emptyDir with install -m %s. If the group may read it, write mode %s.", mode, mode|0o440),
		Risk: "The copy does not follow later changes of the Secret, and lies on the node's disk unless the emptyDir has medium: Memory.",
	}
}
