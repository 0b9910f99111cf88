package explain

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/internal/explain/finding"
	"github.com/podproof/podproof/internal/explain/objects"
)

func misplacedFields(s subject) (findings []finding.Finding) {
	for _, key := range s.Ignored {
		f := misplaced(s, key)
		f[0].File, f[0].Line = key.File, key.Line
		findings = append(findings, f...)
	}
	if s.settings.FSGroup != nil && s.Spec.OS != nil && s.Spec.OS.Name == corev1.Windows {
		findings = append(findings, found(finding.MisplacedField, "", "", finding.Change{What: "Remove fsGroup.", Risk: "None: Windows has no use for it."},
			"The API server refuses fsGroup in a pod whose os.name is windows.")...)
	}
	return findings
}

func misplaced(s subject, key objects.IgnoredKey) []finding.Finding {
	name, severity := cmp.Or(key.Meant, key.Key), finding.Error
	fix := finding.Change{Risk: "The setting then takes effect, for the first time."}
	switch {
	case key.Why == objects.PodOnly:
		fix.What = fmt.Sprintf("Move it to the pod's securityContext, as %s.", name)
	case key.Why == objects.ContainerOnly:
		fix.What = fmt.Sprintf("Move it to the securityContext of each container, as %s.", name)
	case key.Why == objects.OutsideContext && (name == "securityContext" || strings.HasPrefix(name, "dns")):
		fix.What = fmt.Sprintf("Move it to %s.%s.", strings.Join(s.SpecPath, "."), name)
	case key.Why == objects.OutsideContext:
		fix.What = fmt.Sprintf("Move it to %s.securityContext.%s.", strings.Join(s.SpecPath, "."), name)
	case key.Meant != "":
		fix.What = fmt.Sprintf("Write %s.", key.Meant)
	default:
		// It may also be newer than this program.
		severity, fix = finding.Warning, finding.Change{What: "Remove it.", Risk: "None, unless your Kubernetes is new enough to have it."}
	}
	switch group, isGroup := groupMeant(key); {
	case isGroup && s.settings.FSGroup == nil:
		set := groupChange(s, group)
		fix = finding.Change{What: "Remove it there. " + set.What, Patch: set.Patch, Risk: set.Risk}
	case isGroup:
		severity, fix = finding.Warning, finding.Change{What: fmt.Sprintf("Remove it: the pod's own fsGroup %d is the one that counts.", *s.settings.FSGroup), Risk: "None."}
	}
	return found(finding.MisplacedField, severity, key.Container, fix,
		"Kubernetes has no field %s, so kubectl refuses the object, and a tool that does not validate drops the setting.", index.ReplaceAllString(strings.Join(key.Path, "."), "[$1]"))
}

var index = regexp.MustCompile(`\.(\d+)\b`)

// groupMeant is the value of a key that was meant as fsGroup.
func groupMeant(key objects.IgnoredKey) (group int64, is bool) {
	number, err := strconv.ParseUint(key.Value, 10, 31)
	return int64(number), err == nil && cmp.Or(key.Meant, key.Key) == "fsGroup"
}

// decimalModes finds octal modes that were written without their 0, and so are read as decimal.
func decimalModes(v *Volume) (findings []finding.Finding) {
	for _, mode := range slices.Compact(slices.Sorted(slices.Values(contentOf(v.spec).modes))) {
		fix := finding.Change{What: "Write a mode from 0000 to 0777.", Risk: "JSON has no octal numbers, so there it must be decimal."}
		if meant, err := strconv.ParseUint(strconv.Itoa(int(mode)), 8, 9); err == nil {
			fix.What = fmt.Sprintf("For octal %d, write 0%d in YAML, or %d.", mode, mode, meant)
		}
		switch {
		case refused(mode):
			findings = append(findings, found(finding.MisplacedField, finding.Error, "", fix,
				"The API server refuses mode %d: it is read as decimal, and must be from 0 to 511, which is 0777.", mode)...)
		// These are common in octal, and make no sense in decimal.
		case slices.Contains([]int32{400, 440, 444, 500}, mode):
			findings = append(findings, found(finding.MisplacedField, finding.Warning, "", fix, "Mode %d is read as decimal, which is %#o.", mode, mode)...)
		}
	}
	for i := range findings {
		findings[i].Case = finding.ModeWidened.Case
	}
	return findings
}
