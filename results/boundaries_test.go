package results

import (
	"slices"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/results"
)

func TestEachVersionBoundaryWasObserved(t *testing.T) {
	for _, boundary := range []struct{ first, id, fact, before, after string }{
		{"1.30", "fsgroup/claim/policy-none", "patch of fsGroupPolicy", "refused", "accepted"},
		{"1.32", "fsgroup/policy/rwo-with-fs-type/fs-type/rwop", "root", "0:1000 0750", "0:2000 2770"},
		{"1.33", "fsgroup/kubelet/progress-event", "event VolumePermissionChangeInProgress", "none", "present"},
		{"1.36", "fsgroup/token/run-as-user", "link token", "0:0", "1001:0"},
	} {
		for _, minor := range []string{"1.29", "1.30", "1.31", "1.32", "1.33", "1.34", "1.37"} {
			g, want := gomega.NewWithT(t), boundary.after
			if minor < boundary.first {
				want = boundary.before
			}
			recorded := readRuns(t, "reference/"+minor)[0].Cases
			at := slices.IndexFunc(recorded, func(c results.Case) bool { return c.ID == boundary.id })
			g.Expect(at).NotTo(gomega.Equal(-1), "%s lacks %s", minor, boundary.id)
			g.Expect(recorded[at].Observed).To(gomega.HaveKeyWithValue(boundary.fact, want), minor)
		}
	}
}
