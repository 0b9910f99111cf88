package objects

import (
	"fmt"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/lists"
)

func TestPodTemplatesAreFoundInOtherKinds(t *testing.T) {
	const template = "{metadata: {annotations: {a: b}}, spec: {securityContext: {fsGroup: 7}, containers: [{name: app, image: app}]}}"
	for text, want := range map[string]string{
		"apiVersion: keda.sh/v1alpha1, kind: ScaledJob, spec: {jobTargetRef: {template: POD}}":                               "scaledjob/x spec.jobTargetRef.template.spec",
		"apiVersion: argoproj.io/v1alpha1, kind: Rollout, spec: {template: POD}, status: {template: POD}":                    "rollout/x spec.template.spec",
		"apiVersion: v1, kind: DeploymentConfig, spec: {template: " + strings.Replace(template, ", image: app", "", 1) + "}": "deploymentconfig/x spec.template.spec",
		"apiVersion: serving.knative.dev/v1, kind: Service, spec: {template: POD}":                                           "service.serving.knative.dev/x spec.template.spec",
		"apiVersion: a.test/v1, kind: Training, spec: {tasks: [{template: POD}, {template: POD}]}":                           "training/x spec.tasks.0.template.spec, training/x spec.tasks.1.template.spec",
		"apiVersion: a.test/v1, kind: Policy, spec: {pattern: {spec: {containers: [{image: '*'}]}}}":                         "",
		"apiVersion: a.test/v1, kind: Search, spec: {podTemplate: {spec: {containers: [{name: search}]}}}":                   "",
		"apiVersion: a.test/v1, kind: Monitor, spec: {containers: [{name: proxy, image: proxy}]}":                            "",
	} {
		g, set := gomega.NewWithT(t), fromText(t, "{metadata: {name: x}, "+strings.ReplaceAll(text, "POD", template)+"}")
		g.Expect(strings.Join(lists.Map(set.Workloads, func(w *Workload) string {
			g.Expect(w.Custom && *w.Spec.SecurityContext.FSGroup == 7 && w.Annotations["a"] == "b").To(gomega.BeTrue())
			return fmt.Sprint(w.Target(), " ", strings.Join(w.SpecPath, "."))
		}), ", ")).To(gomega.Equal(want))
		g.Expect(len(set.Notes) > 0).To(gomega.Equal(want == ""), text)
	}
}

func TestAnOpenShiftTemplateHasItsDefaults(t *testing.T) {
	g, set := gomega.NewWithT(t), fromText(t, `apiVersion: template.openshift.io/v1
kind: Template
metadata: {name: shop}
parameters: [{name: NAME, value: db}, {name: GROUP, value: "26"}, {name: CLAIM_NAME}, {name: SIZE}]
objects:
- apiVersion: apps.kruise.io/v1beta1
  kind: StatefulSet
  metadata: {name: "${NAME}-main"}
  spec:
    template:
      spec:
        securityContext: {fsGroup: "${{GROUP}}"}
        containers: [{name: db}]
    volumeClaimTemplates:
    - metadata: {name: "${CLAIM_NAME}"}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {resources: {requests: {storage: "${SIZE}"}}}}
`)
	g.Expect(set.Workloads).To(gomega.ConsistOf(gomega.And(gomega.HaveField("Name", "db-main"), gomega.HaveField("Spec.SecurityContext.FSGroup", new(int64(26))))))
	w := set.Workloads[0]
	_, template := set.ClaimsOf(w, &w.Spec.Volumes[0])
	g.Expect(template.Name).To(gomega.Equal("claim-name"))
	g.Expect(w.SpecPosition("volumes", "claim-name").Line).To(gomega.Equal(15))
	g.Expect(set.Notes).To(gomega.ConsistOf(gomega.MatchRegexp(`:16: .*storage cannot be the text "size".* was not judged$`)))
}

func TestFieldsKnowTheirLinesAndWhyTheyAreIgnored(t *testing.T) {
	g, w := gomega.NewWithT(t), fromText(t, `# Ours.
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  securityContext: {}
  template:
    spec:
      securityContext:
        fsgroup: 1
        privileged: true
        colour: red
      dnspolicy: None
      podSettings: {fsGroup: 3}
      hostnmae: a
      containers:
      - name: first
      - name: second
        dnsConfig: {}
        securityContext: {runAsUser: 1, fsGroup: 2}
status: {fsGroup: 1}
`).Workloads[0]
	g.Expect(lists.Map(w.Ignored, func(k IgnoredKey) string {
		g.Expect(w.Position(k.Path...)).To(gomega.Equal(k.Position))
		return fmt.Sprintf("%d %s=%s in %q meant %q %s", k.Line, k.Key, k.Value, k.Container, k.Meant, []string{"misspelt", "pod's", "container's", "outside"}[k.Why])
	})).To(gomega.HaveExactElements(
		`6 securityContext= in "" meant "" outside`, `10 fsgroup=1 in "" meant "fsGroup" misspelt`, `11 privileged=true in "" meant "" container's`,
		`12 colour=red in "" meant "" misspelt`, `13 dnspolicy=None in "" meant "dnsPolicy" misspelt`, `14 fsGroup=3 in "" meant "" outside`,
		`19 dnsConfig= in "second" meant "" outside`, `20 fsGroup=2 in "second" meant "" pod's`,
	))
	g.Expect(w.Position()).To(gomega.Equal(Position{"standard input", 2}))
	g.Expect(w.SpecPosition("containers", "second", "env", "HOST").Line).To(gomega.Equal(18))
}
