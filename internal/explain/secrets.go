package explain

import (
	"slices"

	"github.com/podproof/podproof/framework/cluster"
)

// redact hides secrets in all that the answer quotes from the cluster, which is its evidence.
// It comes last, since a diagnosis must see the messages whole.
func (e *explainer) redact(pod *Pod) {
	var quoted [][]string
	for _, d := range pod.Diagnoses {
		quoted = append(quoted, d.Evidence)
	}
	for _, v := range pod.Volumes {
		quoted = append(quoted, v.Evidence)
	}
	if !slices.ContainsFunc(quoted, func(lines []string) bool { return len(lines) > 0 }) {
		return
	}
	var secrets cluster.Secrets
	for _, class := range e.Classes {
		secrets.Conceal(class.Parameters)
		secrets.ConcealOptions(class.MountOptions)
	}
	for _, v := range pod.Volumes {
		for _, b := range v.backings {
			secrets.Conceal(b.attributes)
			if b.pv != nil {
				secrets.ConcealOptions(b.pv.Spec.MountOptions)
			}
		}
	}
	for _, lines := range quoted {
		for i := range lines {
			lines[i] = secrets.Redact(lines[i])
		}
	}
}
