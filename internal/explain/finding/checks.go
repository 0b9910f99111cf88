package finding

import "slices"

// Check is one kind of trouble. Its name is stable: annotations and code scanning hold it.
type Check struct {
	Name        string
	Description string
	// Severity is that of the check's usual finding.
	Severity Severity
	// Case is the id of the suite's case that demonstrates the trouble.
	Case string
}

// The checks.
var (
	SlowWalk       = Check{"slow-walk", "A persistent volume is walked at every start, by the kubelet or by its driver", Warning, "fsgroup/always/is-the-default"}
	FSGroupIgnored = Check{"fsgroup-ignored", "fsGroup has no effect on a persistent volume", Warning, "fsgroup/policy/rwo-with-fs-type/fs-type/rwx"}
	NoAccess       = Check{"no-access", "A container's user cannot read or write a volume", Error, "fsgroup/content/run-as-user"}
	ModeWidened    = Check{"mode-widened", "fsGroup opens a mode that was closed on purpose", Warning, "fsgroup/content/secret/default-mode"}
	SharedVolume   = Check{"shared-volume", "One workload's start rewrites the files of another", Warning, "fsgroup/field/two-groups/one-node"}
	MisplacedField = Check{"misplaced-field", "Kubernetes will ignore or refuse a setting", Error, "fsgroup/volume/csi-dynamic/no-fs-group"}
	DNSHostNetwork = Check{"dns-host-network", "The pod names a Service that its DNS policy cannot resolve", Error, "dns/policy/cluster-first-on-host/lookup"}
	DNSNameFails   = Check{"dns-name-fails", "A name in the spec fails under the pod's ndots and search list", Warning, "dns/ndots-2/musl/svc-ns-svc"}
	DNSWaitLoop    = Check{"dns-wait-loop", "A wait on nslookup or dig never ends, or never waits", Warning, "dns/ndots-5/busybox/svc"}
	DNSNameservers = Check{"dns-nameservers", "Extra nameservers do not do what they seem to", Warning, "dns/nameservers/public-second/musl"}
)

// Checks lists them all.
var Checks = []Check{
	SlowWalk, FSGroupIgnored, NoAccess, ModeWidened, SharedVolume, MisplacedField, DNSHostNetwork, DNSNameFails, DNSWaitLoop, DNSNameservers,
}

// Named finds a check by its name.
func Named(name string) (Check, bool) {
	if at := slices.IndexFunc(Checks, func(c Check) bool { return c.Name == name }); at >= 0 {
		return Checks[at], true
	}
	return Check{Name: name}, false
}

// AnnotationPrefix starts the annotation that silences a check on one workload. Its value is the reason.
const AnnotationPrefix = "ignore.podproof.dev/"

// Annotation silences the check.
func (c Check) Annotation() string { return AnnotationPrefix + c.Name }

func (c Check) String() string { return c.Name }

// MarshalText gives the name, which is all that JSON holds of a check.
func (c Check) MarshalText() ([]byte, error) { return []byte(c.Name), nil }

// UnmarshalText finds the check again.
func (c *Check) UnmarshalText(name []byte) error {
	*c, _ = Named(string(name))
	return nil
}
