package results

import (
	"slices"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/results"
)

var minors = []string{"1.29", "1.30", "1.31", "1.32", "1.33", "1.34", "1.35", "1.36", "1.37"}

func TestEachVersionBoundaryWasObserved(t *testing.T) {
	for _, boundary := range []struct{ first, id, fact, before, after string }{
		{"1.30", "fsgroup/claim/policy-none", "patch of fsGroupPolicy", "refused", "accepted"},
		{"1.32", "fsgroup/policy/rwo-with-fs-type/fs-type/rwop", "root", "0:1000 0750", "0:2000 2770"},
		{"1.33", "fsgroup/kubelet/progress-event", "event VolumePermissionChangeInProgress", "none", "present"},
		{"1.33", "dns/api/underscore", "api", "refuses spec.dnsConfig.searches", "accepts the pod"},
		{"1.36", "fsgroup/token/run-as-user", "link token", "0:0", "1001:0"},
	} {
		for _, minor := range minors {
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

func TestEachFeatureAppliesFromItsVersionOn(t *testing.T) {
	firstOf := map[string]string{
		"fsgroup/image-volume/recursive-read-only": "1.31", "fsgroup/groups-policy/strict": "1.33", "fsgroup/user-namespace/local": "1.33",
		"fsgroup/image-volume/fs-group": "1.35", "fsgroup/credential/trust-bundle": "1.37", "fsgroup/credential/pod-certificate": "1.37",
		"fsgroup/empty-dir-mode/fs-group": "1.37", "fsgroup/volume-user/item": "1.37",
	}
	for _, minor := range minors {
		verdicts := map[string]results.Verdict{}
		for _, c := range readRuns(t, "reference/"+minor)[0].Cases {
			verdicts[c.ID] = c.Verdict
		}
		for id, first := range firstOf {
			want := results.Pass
			if minor < first {
				want = results.NotApplicable
			}
			if verdicts[id] != want {
				t.Errorf("%s on %s is %q, want %s", id, minor, verdicts[id], want)
			}
		}
	}
}
