package dns

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/rules/resolver"
	"github.com/podproof/podproof/internal/explain/finding"
	"github.com/podproof/podproof/internal/explain/objects"
)

// refused reports a dnsConfig that the API server does not take. No pod is made of it, so nothing else can go wrong.
func (p *pod) refused(server *version.Version) []finding.Finding {
	field, _ := resolver.Refusal(p.settings, server)
	if field == "" {
		return nil
	}
	f := finding.Finding{
		Check: finding.DNSNameservers, Severity: finding.Error, Case: "dns/api/four-nameservers", Path: strings.Split(field, ".")[1:],
		Message: "Kubernetes will refuse the pod: dnsConfig takes at most 3 nameservers.",
		Fix:     finding.Fix{What: "Keep only the first three.", Risk: "None, since no resolver reads more."},
	}
	switch {
	case strings.HasSuffix(field, "searches"):
		f.Check, f.Case = finding.MisplacedField, "dns/api/33-suffixes"
		f.Message = "Kubernetes will refuse the pod: dnsConfig takes at most 32 suffixes of 2048 characters in all, and before 1.33 no underscore or lone dot."
		f.Fix = finding.Fix{What: "Remove the suffixes at fault.", Risk: "Names under them must then be written in full."}
	case len(p.settings.Config.Nameservers) == 0:
		f.Case, f.Path = "dns/api/none-without-nameserver", []string{"dnsPolicy"}
		f.Message = "Kubernetes will refuse the pod: it has dnsPolicy None without a nameserver."
		f.Fix = finding.Fix{What: "Add a nameserver to dnsConfig.", Risk: "Services resolve only if it is the cluster DNS, or forwards to it."}
	}
	return []finding.Finding{f}
}

// extraNameservers is the check dns-nameservers. A list of nameservers looks as if each were asked in turn for a name
// that the one before does not know, and no resolver does that.
func (p *pod) extraNameservers() []finding.Finding {
	first, listed := p.conf.Nameservers[0], p.settings.Config.Nameservers
	own := p.settings.Policy == corev1.DNSNone
	extra := slices.DeleteFunc(slices.Clone(listed), func(server string) bool {
		// Under None, only a public server is known to answer otherwise than the first.
		return own && !isPublic(server) || first == clusterDNS && p.isClusterDNS(server)
	})
	containers := p.containers()
	mixing := slices.IndexFunc(containers, func(c container) bool { return p.conf.MixesNameservers(c.libc().kind) })
	usesServices := p.asksCluster() && slices.ContainsFunc(p.conf.Search, func(suffix string) bool { return strings.HasSuffix(suffix, "svc."+p.domain) })
	if len(extra) == 0 || own && (mixing < 0 || !usesServices) {
		return nil
	}

	names := strings.Join(extra, " and ")
	kept, _ := json.Marshal(slices.DeleteFunc(slices.Clone(listed), func(server string) bool { return slices.Contains(extra, server) })) // It holds only text.
	f := finding.Finding{Check: finding.DNSNameservers, Path: []string{"dnsConfig", "nameservers"}, Fix: finding.Fix{
		What:  fmt.Sprintf("Remove %s from dnsConfig.nameservers, and have %s forward any zone that it lacks.", names, first),
		Patch: fmt.Sprintf(`{"dnsConfig":{"nameservers":%s}}`, kept),
		Risk:  fmt.Sprintf("The pod resolves nothing while %s is down.", first),
	}}
	switch {
	case mixing < 0:
		f.Case = "dns/nameservers/public-first/glibc"
		f.Message = fmt.Sprintf("The pod asks %s only when %s fails to answer, and never for a name that it does not know", names, first)
	case p.conf.MixesNameservers(resolver.Glibc):
		f.Message = fmt.Sprintf("A name that only one nameserver knows will fail at random: with the option rotate, lookups go in turn to %s and %s", first, names)
	default:
		f.Container = containers[mixing].Name
		f.Message = fmt.Sprintf("A name that only one nameserver knows will fail at random if the program uses musl, as its image's name suggests: "+
			"musl asks %s and %s at once, and takes the first reply", first, names)
	}
	if last := listed[len(listed)-1]; !slices.Contains(p.conf.Nameservers, last) && slices.Equal(extra, listed) {
		f.Case, f.Message = "dns/config/nameserver-limit", fmt.Sprintf("%s; the kubelet drops %s, since only three nameservers fit", f.Message, last)
	}
	f.Message += "."
	return []finding.Finding{f}
}

// isClusterDNS reports whether the address is one that the kubelet lists anyway.
func (p *pod) isClusterDNS(server string) bool {
	service := p.services[objects.Key{Namespace: metav1.NamespaceSystem, Name: "kube-dns"}]
	return service != nil && service.Spec.ClusterIP == server
}

// ignoredOptions finds glibc's cure for a lost query in a pod that has only musl.
func (p *pod) ignoredOptions() []finding.Finding {
	at := slices.IndexFunc(p.conf.Options, func(option string) bool { return strings.HasPrefix(option, "single-request") })
	if at < 0 || slices.ContainsFunc(p.containers(), func(c container) bool { return c.libc().kind != resolver.Musl }) {
		return nil
	}
	return []finding.Finding{{
		Check: finding.MisplacedField, Severity: finding.Info, Case: "dns/timeout/single-request-reopen/musl", Path: []string{"dnsConfig", "options"},
		Message: fmt.Sprintf("The option %s does nothing if the program uses musl, as its image's name suggests, so a lost query still stalls a lookup.", p.conf.Options[at]),
		Fix:     finding.Fix{What: "To shorten the stall, set the option timeout to 1.", Risk: "A lookup then fails if its server takes more than a second."},
	}}
}
