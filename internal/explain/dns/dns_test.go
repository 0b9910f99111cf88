package dns

import (
	"fmt"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"github.com/podproof/podproof/internal/explain/finding"
	"github.com/podproof/podproof/internal/explain/objects"
)

// check gives the findings of the workload web, beside the Services db, web, six and cache.other.
func check(t *testing.T, namespace string, spec []byte, pods ...*corev1.Pod) []finding.Finding {
	t.Helper()
	w := &objects.Workload{Key: objects.Key{Namespace: namespace, Name: "web"}, Spec: &corev1.PodSpec{}, Pods: pods}
	gomega.NewWithT(t).Expect(yaml.UnmarshalStrict(spec, w.Spec)).To(gomega.Succeed())
	return Check(&objects.Set{Services: map[objects.Key]*corev1.Service{
		{Namespace: namespace, Name: "db"}: {}, {Namespace: namespace, Name: "web"}: {}, {Namespace: "other", Name: "cache"}: {},
		{Namespace: namespace, Name: "six"}:          {Spec: corev1.ServiceSpec{IPFamilies: []corev1.IPFamily{corev1.IPv6Protocol}}},
		{Namespace: "kube-system", Name: "kube-dns"}: {Spec: corev1.ServiceSpec{ClusterIP: "10.96.0.10"}},
	}}, w, nil)
}

func spec(settings, image, fields string) string {
	return fmt.Sprintf("%s\ncontainers: [{name: app, image: %q, %s}]", settings, image, fields)
}

func env(name, value string) string { return fmt.Sprintf("env: [{name: %s, value: %q}]", name, value) }
func shell(script string) string    { return fmt.Sprintf("command: [sh, -c, %q]", script) }
func until(condition string) string { return shell("until " + condition + "; do sleep 1; done") }
func ndots(n int) string            { return fmt.Sprintf("dnsConfig: {options: [{name: ndots, value: '%d'}]}", n) }

const (
	onHost = "hostNetwork: true"
	none   = "dnsPolicy: None\ndnsConfig: "
	alpine = "postgres:16-alpine"
	debian = "example.test/app:1"
)

func TestFindings(t *testing.T) {
	long := "dnsConfig: {searches: [" + strings.Repeat("a.", 100) + "test]}"
	for _, c := range []struct {
		spec, want, says, fix string
		patched               bool
	}{
		{spec(onHost, debian, env("URL", "http://api.shop.svc.cluster.local:80/x")), "dns-host-network", "api.shop.svc.cluster.local will not", "ClusterFirstWithHostNet", true},
		{spec(onHost, debian, env("DB_HOST", "db")), "dns-host-network", "db will not", "ClusterFirstWithHostNet", true},
		{spec(onHost, debian, "args: [--to, 'cache.other:6379']"), "dns-host-network", "cache.other will not", "", true},
		{spec(onHost, debian, env("DSN", "postgres://me:hunter2@db/x")), "dns-host-network", "db will not", "", true},
		{spec(onHost, debian, env("DSN", "me:hunter2@tcp(db:3306)/x")), "dns-host-network", "db will not", "", true},
		{spec(onHost, debian, env("A", "http://db:$(PORT)")), "dns-host-network", "db will not", "", true},
		{spec(onHost, "busybox", until("nslookup db")), "dns-host-network", "db will not", "", false},
		{spec("dnsPolicy: Default", debian, "args: ['--peers=a.test,db.shop:1']"), "dns-host-network", "with dnsPolicy Default", "to ClusterFirst.", true},
		{spec(none+"{nameservers: [8.8.8.8]}", debian, env("A", "db.shop.svc")), "dns-host-network", "asks 8.8.8.8", "remove dnsConfig.nameservers", true},

		{spec(ndots(2), alpine, env("A", "api.shop.svc")), "dns-name-fails", "as its image's name suggests: under ndots:2", "api.shop.svc.cluster.local", true},
		{spec(ndots(1), alpine, env("A", "cache://cache.other:1")), "dns-name-fails", "under ndots:1", "cache.other.svc.cluster.local", true},
		{spec(ndots(1), alpine, env("A", "db-0.db:1,db-1.db:1")), "dns-name-fails", "db-0.db will not", "db-0.db.shop.svc.cluster.local", false},
		{spec(ndots(1), alpine, env("A", "web-0.web.shop:1")), "dns-name-fails", "web-0.web.shop will not", "web-0.web.shop.svc.cluster.local", true},
		{spec(ndots(1), alpine, env("A", "redis://:hunter2@db.shop")), "dns-name-fails", "db.shop will not", "db.shop.svc.cluster.local", false},
		{
			spec(ndots(2), alpine, "args: [api.$(NS).svc], env: [{name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]"),
			"dns-name-fails", "api.shop.svc will not", "", false,
		},
		{spec(long, alpine, env("A", "db:1")), "dns-name-fails", "more than 254 bytes", "db.shop.svc.cluster.local", true},
		{spec(none+"{nameservers: [10.0.0.2]}", debian, env("A", "db:1")), "dns-name-fails error", "none completes", "", true},

		{spec("", "busybox", until("nslookup queue")), "dns-wait-loop error", "never ends", "`nslookup queue.shop.svc.cluster.local`", true},
		{spec("", "busybox:1.36", until("nslookup db.shop >/dev/null 2>&1")), "dns-wait-loop error", "with a dot", "db.shop.svc.cluster.local", true},
		{spec("", "busybox", `command: [sh, -c], args: ["while ! nslookup db\ndo\n  echo 'Not yet.'\n  sleep 1\ndone\n"]`), "dns-wait-loop error", "never ends", "", true},
		{spec("", "busybox", env("DB", "db")+", "+until(`nslookup "${DB}"`)), "dns-wait-loop error", "wait for db", "db.shop.svc.cluster.local", false},
		{spec("", "busybox", until("nslookup db.shop.svc.cluster.local && timeout 2 nslookup web")), "dns-wait-loop error", "wait for web", "", true},
		{spec("", "busybox", shell("until nslookup db; do sleep 1; done; login hunter2")), "dns-wait-loop error", "never ends", "", false},
		{spec("", "busybox", shell("until nslookup db; do [ $((i++)) = 9 ] && break; done")), "dns-wait-loop warning", "never succeeds", "", false},
		{spec("", "busybox", shell("for i in 1 2 3; do nslookup db >/dev/null && exit 0; sleep 1; done; exit 1")), "dns-wait-loop warning", "never succeeds", "", false},
		{spec("", "busybox", shell("while :; do\n if nslookup db; then\n  echo up\n  break\n fi\ndone")), "dns-wait-loop warning", "never succeeds", "", false},
		{spec("", "alpine:3.20", until("nslookup db")), "dns-wait-loop warning", "the image's name suggests BusyBox", "", true},
		{spec(ndots(1), debian, until("nslookup db.shop")), "dns-wait-loop warning", "under ndots:1", "", true},
		{spec("", "busybox:1.30.1", until("nslookup db")), "dns-wait-loop", "before BusyBox 1.31", "newer BusyBox", false},
		{spec("", debian, until("dig +short db")), "dns-wait-loop", "does not wait", "`nslookup db.shop.svc.cluster.local`", true},
		{spec("", debian, until("dig example.test")), "dns-wait-loop", "does not wait", "`nslookup example.test`", true},
		{spec("", debian, until("dig +short db | grep -q .")), "dns-wait-loop error", "ignores the search list", "`dig +short db.shop.svc.cluster.local`", false},
		{spec("", debian, shell(`while [ -z "$(dig db.shop +short)" ]; do sleep 1; done`)), "dns-wait-loop error", "ignores the search list", "", false},
		{spec("", debian, until("dig +short +search A six | grep -q .")), "dns-wait-loop error", "has only IPv6", "`dig +short +search six.shop.svc.cluster.local AAAA`", false},

		{spec("dnsConfig: {nameservers: [10.1.1.1]}", debian, ""), "dns-nameservers", "only when the cluster DNS fails", "Remove 10.1.1.1", true},
		{spec("dnsConfig: {nameservers: [8.8.8.8]}", alpine, ""), "dns-nameservers", "takes the first reply", "", true},
		{spec("dnsConfig: {nameservers: [8.8.8.8], options: [{name: rotate}]}", debian, ""), "dns-nameservers", "option rotate", "", true},
		{spec("dnsConfig: {nameservers: [10.1.1.1, 10.1.1.2, 10.1.1.3]}", debian, ""), "dns-nameservers", "drops 10.1.1.3", "", true},
		{spec(none+"{nameservers: [10.96.0.10, 1.1.1.1], searches: [svc.cluster.local]}", alpine, ""), "dns-nameservers", "at random", "Remove 1.1.1.1 ", true},
		{spec("dnsConfig: {nameservers: [10.1.1.1, 10.1.1.2, 10.1.1.3, 10.1.1.4]}", debian, ""), "dns-nameservers error", "at most 3", "first three", false},
		{spec("dnsConfig: {options: [{name: single-request-reopen}]}", alpine, ""), "misplaced-field info", "does nothing if the program uses musl", "timeout", false},
		{spec("dnsPolicy: None", debian, ""), "dns-nameservers error", "without a nameserver", "Add a nameserver", false},
		{spec("dnsConfig: {searches: ["+strings.Repeat("a,", 33)+"]}", debian, ""), "misplaced-field error", "32 suffixes", "", false},
	} {
		t.Run(c.want+"/"+c.says, func(t *testing.T) {
			g, findings := gomega.NewWithT(t), check(t, "shop", []byte(c.spec))
			g.Expect(findings).To(gomega.HaveLen(1), c.spec)
			f := findings[0]
			g.Expect(strings.TrimSpace(fmt.Sprint(f.Check, " ", f.Severity))).To(gomega.Equal(c.want))
			g.Expect(f.Message).To(gomega.ContainSubstring(c.says))
			g.Expect(f.Fix.What).To(gomega.ContainSubstring(c.fix))
			g.Expect(f.Message + f.Fix.What + f.Fix.Patch).NotTo(gomega.ContainSubstring("hunter2"))
			if c.patched {
				before, err := yaml.YAMLToJSON([]byte(c.spec))
				g.Expect(err).NotTo(gomega.HaveOccurred())
				after, err := strategicpatch.StrategicMergePatch(before, []byte(f.Fix.Patch), corev1.PodSpec{})
				g.Expect(err).NotTo(gomega.HaveOccurred())
				g.Expect(check(t, "shop", after)).To(gomega.BeEmpty(), "after the patch %s", f.Fix.Patch)
			}
		})
	}
}

func TestWhatIsHarmlessGetsNoFinding(t *testing.T) {
	for _, harmless := range []string{
		spec(onHost+"\ndnsPolicy: ClusterFirstWithHostNet", debian, env("A", "db.shop.svc")),
		spec(onHost, debian, env("A", "https://api.svc.example.test http://localhost:80 http://printer:631 10.0.0.1:80")),
		spec(onHost, debian, env("APP_NAME", "db")),
		spec(onHost, debian, env("HOST", "web")),
		spec(onHost, debian, env("NO_PROXY", "localhost, kubernetes.default.svc")),
		spec("", debian, until("dig +short six.shop.svc.cluster.local AAAA | grep -q .")),
		spec("", "busybox", until("nslookup six.shop.svc.cluster.local")),
		spec(onHost, debian, "command: [kube-apiserver, '--service-account-issuer=https://kubernetes.default.svc.cluster.local']"),
		spec(onHost, debian, "args: [--tls-san, db.shop.svc, --config=/etc/db.shop, db, settings.default]"),
		spec(onHost, debian, "args: ['--serving-dns-names=web,web.shop.svc']"),
		spec(onHost, debian, env("INJECTED_URL", "http://db.shop.svc")),
		spec(onHost+"\nhostAliases: [{ip: 10.0.0.1, hostnames: [db]}]", debian, env("A", "db:1")),

		spec(ndots(2), debian, env("A", "db.shop.svc")),
		spec(ndots(2), alpine, env("A", "db:1 db.shop:1 db.shop.svc.cluster.local https://www.example.test")),
		spec(none+"{nameservers: [10.0.0.2], searches: [shop.svc.corp.test, svc.corp.test]}", debian, env("A", "db:1 cache.other:1")),

		spec("", "busybox:1.28", until("nslookup db")),
		spec("", "alpine:3.9", until("nslookup db")),
		spec("", "busybox", until("nslookup db.$(cat /var/run/secrets/kubernetes.io/serviceaccount/namespace).svc.cluster.local")),
		spec("", "busybox", until("nslookup example.test")),
		spec("", "busybox", until("nslookup $UNKNOWN")),
		spec("", "busybox", until("nslookup db.$UNKNOWN.svc.cluster.local")),
		spec("", "busybox", until("nslookup db | grep -q Name")),
		spec("", "busybox", until("nslookup db || nc -z db 1")),
		spec("", "busybox", shell("# until nslookup db; do\nwhile nslookup db; do sleep 1; done")),
		spec("", "busybox", shell("while :; do if ! nslookup db; then break; fi; done")),
		spec("", "busybox", shell("date; nslookup db && exit 0; register")),
		spec("", "alpine", shell("apk add bind-tools; until nslookup db; do sleep 1; done")),
		spec("", debian, until("nslookup db")),
		spec("", debian, until("host db.shop")),
		spec("", debian, until("dig example.test @unbound")),
		spec("", debian, until("dig +short +search db | grep -q .")),

		spec("dnsConfig: {options: [{name: single-request-reopen}]}", debian, ""),
		spec("dnsConfig: {nameservers: [10.96.0.10]}", alpine, ""),
		spec(none+"{nameservers: [127.0.0.1, 8.8.8.8]}", alpine, ""),
		spec(none+"{nameservers: [10.96.0.10, 8.8.8.8], searches: [svc.cluster.local]}", debian, ""),
	} {
		gomega.NewWithT(t).Expect(check(t, "shop", []byte(harmless))).To(gomega.BeEmpty(), harmless)
	}
}

func TestAFixInventsNoNamespace(t *testing.T) {
	gomega.NewWithT(t).Expect(check(t, "", []byte(spec("", "busybox", until("nslookup db"))))).To(gomega.ConsistOf(gomega.And(
		gomega.HaveField("Fix.What", "Wait on `nslookup db.NAMESPACE.svc.cluster.local`."), gomega.HaveField("Fix.Patch", ""))))
}

func TestALoopThatHasEndedOutranksTheGuess(t *testing.T) {
	g, pod := gomega.NewWithT(t), &corev1.Pod{}
	waiting := []byte("initContainers: [{name: wait, image: alpine, " + until("nslookup db") + "}]")
	g.Expect(check(t, "shop", waiting, pod)).To(gomega.HaveLen(1))
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "wait", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}}
	g.Expect(check(t, "shop", waiting, pod)).To(gomega.BeEmpty())
}
