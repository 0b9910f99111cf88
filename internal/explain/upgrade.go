package explain

import (
	"fmt"
	"maps"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/finding"
)

// Upgrade is a change of the cluster that has not been made yet.
type Upgrade struct {
	// Policies are the fsGroupPolicy that each driver would have.
	Policies map[string]storagev1.FSGroupPolicy
	// Kubelet, if set, is the version that every node would run.
	Kubelet *version.Version
}

func (u Upgrade) asked() bool { return len(u.Policies) > 0 || u.Kubelet != nil }

// Difference is a volume that an upgrade would have treated in another way.
type Difference struct {
	Namespace string           `json:"namespace"`
	Workload  string           `json:"workload"`
	Volume    string           `json:"volume"`
	Source    string           `json:"source"`
	Before    ownership.Action `json:"before"`
	After     ownership.Action `json:"after"`
	Why       string           `json:"why"`
}

// upgraded answers for the same objects after the upgrade.
func (e *explainer) upgraded() *explainer {
	after := *e
	if after.policies = e.Upgrade.Policies; e.Upgrade.Kubelet != nil {
		after.Kubelet, after.allKubelets = e.Upgrade.Kubelet, withMinor(nil, e.Upgrade.Kubelet)
	}
	return &after
}

// comparison gathers what an upgrade changes.
type comparison struct {
	differences []Difference
	undecided   int
	// drivers serve a volume that was compared.
	drivers []string
}

// add compares one workload's answers, and returns the findings that are new or worse.
func (c *comparison) add(before, after Pod) []finding.Finding {
	for i := range before.Volumes {
		then := after.Volumes[i].possible()
		for j, now := range before.Volumes[i].possible() {
			if driver := now.backings[0].driver; !slices.Contains(c.drivers, driver) {
				c.drivers = append(c.drivers, driver)
			}
			switch {
			case then[j].Action == ownership.Unknown:
				c.undecided++
			case now.Action != then[j].Action:
				c.differences = append(c.differences, Difference{before.Namespace, before.target(), now.Name, now.Source, now.Action, then[j].Action, then[j].Why})
			}
		}
	}
	return slices.DeleteFunc(after.findings, func(f finding.Finding) bool {
		return slices.ContainsFunc(before.findings, func(old finding.Finding) bool {
			return old.Check == f.Check && old.Volume == f.Volume && old.Container == f.Container && old.Severity.Compare(f.Severity) <= 0
		})
	})
}

// doubts say why an empty comparison may be no all-clear.
func (c *comparison) doubts(upgrade Upgrade) (notes []string) {
	for _, driver := range slices.Sorted(maps.Keys(upgrade.Policies)) {
		if !slices.Contains(c.drivers, driver) {
			notes = append(notes, "no volume is known to be of driver "+driver)
		}
	}
	if c.undecided > 0 {
		notes = append(notes, fmt.Sprintf("%s could not be compared; explain --verbose names what is missing", inert.Count(c.undecided, "volume")))
	}
	return notes
}
