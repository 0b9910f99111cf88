package dns

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/rules/resolver"
	"github.com/podproof/podproof/internal/explain/finding"
)

// mention is a Service's name in a container's env, command or args.
type mention struct {
	in   container
	path []string
	// env is nil for a name in the command or the args.
	env        *corev1.EnvVar
	host, full string
}

var (
	// address is a whole word that holds a host. Its groups are the scheme, the host and the port.
	address = regexp.MustCompile(`(?i)^([a-z][a-z0-9+.:-]*://)?(?:[^/]*@)?([a-z0-9][a-z0-9.-]*)(:\d+|:\$[^/?]+)?(?:[/?].*)?$`)
	// separators end a word. The last two stand around the address in the DSN of Go's MySQL driver.
	separators = strings.NewReplacer(`"`, " ", "'", " ", ";", " ", "@tcp(", " ", ")/", " ")
	// setting is a word of the form key=value.
	setting = regexp.MustCompile(`^([\w.-]+)=(.*)$`)
	// hostKey is a setting whose value is a host, though it has no scheme and no port.
	hostKey = regexp.MustCompile(`(?i)(host|[_.-]hostname|server|addr|address|endpoint|url|uri)s?$`)
	// notLookedUp is a setting that only compares, announces or hands on a name, such as the API server's --service-account-issuer.
	notLookedUp = regexp.MustCompile(`(?i)no_?proxy|issuer|audience|advertise|announce|allow|origin|domain|suffix|cert|server.?name|dns.?names|inject|` +
		`(^|[_.-])(sans?|sni|cn|self|virtual|public|external)([_.-]|$)`)
)

// mentions lists each Service that the container names, once.
func (p *pod) mentions(c container) (all []mention) {
	scan := func(key, text string, from mention) {
		if notLookedUp.MatchString(key) {
			return
		}
		flag := ""
		for word := range strings.FieldsSeq(separators.Replace(c.expand(text))) {
			// A flag's value follows it after a space or an equals sign.
			if parts := setting.FindStringSubmatch(word); parts != nil {
				flag, word = parts[1], parts[2]
			}
			if strings.HasPrefix(word, "-") {
				flag = word
			}
			if word == "" || word == flag {
				continue
			}
			for item := range strings.SplitSeq(word, ",") {
				from.host = p.hostIn(item, key+flag)
				if from.full = p.serviceName(from.host); from.full != "" && !slices.ContainsFunc(all, func(m mention) bool { return m.host == from.host }) {
					all = append(all, from)
				}
			}
			flag = ""
		}
	}
	for i, env := range c.Env {
		scan(env.Name, env.Value, mention{in: c, path: c.path("env", env.Name), env: &c.Env[i]})
	}
	scan("", strings.Join(c.Command, " "), mention{in: c, path: c.path("command")})
	scan("", strings.Join(c.Args, " "), mention{in: c, path: c.path("args")})
	return all
}

// hostIn is the host that the value of a setting leads to a lookup of, or empty.
func (p *pod) hostIn(value, key string) string {
	parts := address.FindStringSubmatch(value)
	if parts == nil || notLookedUp.MatchString(key) {
		return ""
	}
	scheme, host, port := parts[1], parts[2], parts[3]
	// A word such as "redis" or "app.default" is as often a label or a file, and a workload's own name is mostly that.
	if scheme == "" && port == "" && !strings.Contains(host, ".svc") && (!hostKey.MatchString(key) || host == p.Name) ||
		slices.ContainsFunc(p.Spec.HostAliases, func(alias corev1.HostAlias) bool { return slices.Contains(alias.Hostnames, host) }) {
		return ""
	}
	return host
}

// withoutClusterDNS is the check dns-host-network. One change cures every name, so it reports the first.
func (p *pod) withoutClusterDNS() []finding.Finding {
	if p.asksCluster() {
		return nil
	}
	for _, c := range p.containers() {
		named := p.mentions(c)
		for _, wait := range p.waits(c) {
			if wait.full != "" {
				named = append(named, mention{host: wait.host})
			}
		}
		if len(named) == 0 {
			continue
		}
		policy := corev1.DNSClusterFirst
		if p.Spec.HostNetwork {
			policy = corev1.DNSClusterFirstWithHostNet
		}
		f := finding.Finding{Check: finding.DNSHostNetwork, Container: c.Name, Path: []string{"dnsPolicy"}, Fix: finding.Fix{
			What: fmt.Sprintf("Set dnsPolicy to %s.", policy), Patch: fmt.Sprintf(`{"dnsPolicy":%q}`, policy),
			Risk: "Every name then goes through the cluster DNS, so a pod that must start before it, such as a network plugin's, may never start.",
		}}
		cause := "with dnsPolicy " + string(p.settings.Policy)
		switch p.settings.Policy {
		case corev1.DNSNone:
			f.Case, f.Fix.What = "dns/policy/none/resolv-conf", fmt.Sprintf("Set dnsPolicy to %s, and remove dnsConfig.nameservers.", policy)
			f.Fix.Patch = fmt.Sprintf(`{"dnsPolicy":%q,"dnsConfig":{"nameservers":null}}`, policy)
		case corev1.DNSDefault:
			f.Case = "dns/policy/default/lookup"
		default:
			cause, f.Path = "on the host's network dnsPolicy ClusterFirst acts as Default, and", []string{"hostNetwork"}
		}
		f.Message = fmt.Sprintf("%s will not resolve: %s the pod asks %s, which knows no Service.", named[0].host, cause, p.conf.Nameservers[0])
		return []finding.Finding{f}
	}
	return nil
}

// plainValue is one host, or a URL that has no room for a password or a variable.
var plainValue = regexp.MustCompile(`^(\w+://)?[\w.-]+(:\d+)?/?$`)

// failingNames is the check dns-name-fails.
func (p *pod) failingNames() (findings []finding.Finding) {
	// Without a dnsConfig, every C library finds every form of a Service's name.
	if !p.asksCluster() || p.Spec.DNSConfig == nil {
		return nil
	}
	for _, c := range p.containers() {
		waits := p.waits(c)
		for _, m := range p.mentions(c) {
			prediction := p.predict(c.libc(), m.host, m.full)
			// nslookup and dig do not use the C library, and a field with a list of hosts is one thing to fix.
			if len(prediction.Addresses) > 0 || m.env == nil && slices.ContainsFunc(waits, func(w wait) bool { return w.host == m.host }) ||
				slices.ContainsFunc(findings, func(f finding.Finding) bool { return slices.Equal(f.Path, m.path) }) {
				continue
			}
			findings = append(findings, p.nameFails(m, prediction))
		}
	}
	return findings
}

func (p *pod) nameFails(m mention, prediction resolver.Prediction) finding.Finding {
	full, exact := p.spelledOut(m.host, m.full)
	f := finding.Finding{Check: finding.DNSNameFails, Container: m.in.Name, Path: m.path, Fix: finding.Fix{
		What: fmt.Sprintf("Write the full name, %s.", full), Risk: p.fullNameRisk() + " With TLS, the server's certificate must hold that name.",
	}}
	if exact && m.env != nil && plainValue.MatchString(m.env.Value) {
		value := address.FindStringSubmatch(m.env.Value)[1]
		value += strings.Replace(strings.TrimPrefix(m.env.Value, value), m.host, full, 1)
		f.Fix.Patch = containerPatch(m.in.list, corev1.Container{Name: m.in.Name, Env: []corev1.EnvVar{{Name: m.env.Name, Value: value}}})
	}
	const ifMusl = "%s will not resolve if the program uses musl, as its image's name suggests: "
	switch {
	case len(p.predict(client{kind: resolver.Glibc}, m.host, m.full).Addresses) == 0:
		f.Severity, f.Case = finding.Error, "dns/policy/none/resolv-conf"
		f.Message = fmt.Sprintf("%s will not resolve: with dnsPolicy None the pod has only the suffixes of its dnsConfig, and none completes that name.", m.host)
	case prediction.Rule == resolver.MuslLongLine:
		f.Case, f.Message = "dns/search/long-line/musl", fmt.Sprintf(ifMusl+"%s", m.host, prediction.Rule.Sentence)
	default:
		f.Message = fmt.Sprintf(ifMusl+"under ndots:%d, musl asks a name with that many dots only as it is.", m.host, p.conf.Ndots())
	}
	return f
}
