package finding

import (
	"testing"

	"github.com/onsi/gomega"
)

func TestOverlaysOfOneBaseShareAFinding(t *testing.T) {
	in := func(namespace, source string) Finding {
		return Finding{Severity: Warning, Namespace: namespace, Workload: "deployment/web", File: "base/web.yaml", Line: 9, Source: source}
	}
	g := gomega.NewWithT(t)
	g.Expect(Sorted([]Finding{in("", "a"), in("", "b")})).To(gomega.HaveExactElements(in("", "")))
	g.Expect(Sorted([]Finding{in("", "a"), in("test", "b"), in("prod", "c")})).To(gomega.HaveExactElements(in("prod", "c"), in("test", "b")))
}
