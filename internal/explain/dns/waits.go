package dns

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/rules/resolver"
	"github.com/podproof/podproof/internal/explain/finding"
)

// wait is a shell loop that goes on until a lookup succeeds.
type wait struct {
	in container
	// script is the item of the command or the args that holds the loop, and call is the lookup as it stands there.
	script, call string
	// words are the call's, with the tool first.
	words  []string
	client client
	// full is empty if the host is no Service's.
	host, full string
	// byExitCode is false for a loop that reads what dig +short prints.
	byExitCode bool
}

var (
	// loop is at the start of a statement, and so in no comment. Its groups are the keyword and the condition.
	loop = regexp.MustCompile(`(?m)(?:^|[;&({]|\bthen|\bdo|-c ['"])\s*(until|while[ \t]+!|while)[ \t]+([^;\n]+?)\s*[;\n]\s*do\b`)
	// retry is a command whose success leaves a loop. One of its two groups is the command.
	retry = regexp.MustCompile(`(?:[;\n]|\bdo)\s*(?:if[ \t]+([^;\n]+?)\s*[;\n]\s*then\s+(?:echo [^;\n]*[;\n]\s*)?|((?:nslookup|dig|host) [^;\n]+?)\s*&&\s*)(?:break|exit 0)\b`)
	// lookup is a tool and its arguments, up to a pipe or the end of a command substitution (\x60 is a backtick).
	lookup = regexp.MustCompile(`(?:^|[\s(\x60])((?:nslookup|dig|host)(?:[ \t]+["']?[\w.@+=-]+["']?)+)\s*(?:$|[|)\x60])`)
	// scaffolding is what leaves a command's exit code as it is.
	scaffolding = regexp.MustCompile(`\s*(\b[12]|&)?>+\s*[^\s)]+|^\s*timeout \d+s? `)
	hostName    = regexp.MustCompile(`(?i)^[a-z][a-z0-9.-]*$`)
	inLoop      = regexp.MustCompile(`\bdone\b`)
	givesUp     = regexp.MustCompile(`\b(break|exit)\b`)
	// plainLoop does nothing but wait, so a printed command can repeat it without showing a password.
	plainLoop = regexp.MustCompile(`^\s*(until|while !) [\w .+>&/=-]+[;\n]\s*do(\s+(echo|sleep) [\w .!'"-]+[;\n])+\s*done;?\s*$`)
)

func (p *pod) waits(c container) (all []wait) {
	for _, script := range slices.Concat(c.Command, c.Args) {
		add := func(endsOnSuccess bool, commands ...string) {
			for _, command := range commands {
				if w, ok := p.waitOn(c, strings.TrimSpace(scaffolding.ReplaceAllString(c.expand(command), "")), endsOnSuccess); ok {
					w.script = script
					all = append(all, w)
				}
			}
		}
		for _, parts := range loop.FindAllStringSubmatch(script, -1) {
			if keyword, condition := parts[1], parts[2]; keyword == "until" {
				add(true, strings.Split(condition, "&&")...)
			} else {
				add(keyword != "while", condition)
			}
		}
		if inLoop.MatchString(script) {
			for _, parts := range retry.FindAllStringSubmatch(script, -1) {
				add(true, parts[1]+parts[2])
			}
		}
	}
	return all
}

// waitOn reads one command of a loop's condition. It passes over what the rules cannot judge: a lookup that names its
// own server or record type, a loop with another way out, and output that is not dig's bare list of addresses.
func (p *pod) waitOn(c container, command string, endsOnSuccess bool) (wait, bool) {
	parts := lookup.FindStringSubmatch(command)
	if parts == nil || strings.Contains(command, "||") {
		return wait{}, false
	}
	words := lists.Map(strings.Fields(parts[1]), func(word string) string { return strings.Trim(word, `"'`) })
	w := wait{in: c, call: parts[1], words: words, byExitCode: command == parts[1] && endsOnSuccess}
	hosts := slices.DeleteFunc(slices.Clone(words[1:]), func(word string) bool {
		return strings.HasPrefix(word, "+") || slices.Contains([]string{"a", "-4", "-type=a"}, strings.ToLower(word))
	})
	if len(hosts) != 1 || !hostName.MatchString(hosts[0]) || !w.byExitCode && (command == w.call || !slices.Contains(words, "+short")) {
		return wait{}, false
	}
	w.host, w.full = hosts[0], p.serviceName(hosts[0])
	// Whoever waits for a name without a dot, and asks the cluster, waits for a Service.
	if !strings.Contains(w.host, ".") && p.asksCluster() {
		w.full = p.inOwnNamespace(strings.ToLower(w.host))
	}
	switch {
	case words[0] == "nslookup":
		w.client = c.nslookup()
	case words[0] == "host":
		w.client.kind = resolver.Host
	case slices.Contains(words, "+search"):
		w.client.kind = resolver.DigSearch
	default:
		w.client.kind = resolver.Dig
	}
	return w, true
}

// brokenWaits is the check dns-wait-loop. A wait must fail while its name is missing, and succeed once it exists.
func (p *pod) brokenWaits() (findings []finding.Finding) {
	for _, c := range p.containers() {
		for _, w := range p.waits(c) {
			succeeds := func(existing string) bool {
				prediction := p.predict(w.client, w.host, existing)
				return w.byExitCode && prediction.ExitCode == 0 || !w.byExitCode && len(prediction.Addresses) > 0
			}
			switch {
			case succeeds(""):
				findings = append(findings, p.neverWaits(w))
			case w.full != "" && p.asksCluster() && !succeeds(w.full) && !p.hasPassed(c):
				findings = append(findings, p.neverEnds(w))
			}
		}
	}
	return findings
}

// hasPassed reports whether the cluster shows the init container to have ended well, which outranks a prediction.
func (p *pod) hasPassed(c container) bool {
	return len(p.Pods) > 0 && slices.ContainsFunc(p.Pods[0].Status.InitContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.Name == c.Name && status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
	})
}

func (p *pod) neverWaits(w wait) finding.Finding {
	f := p.waitFinding(w, []string{"nslookup", w.host})
	f.Fix.Risk = "The pod then really waits, and does not start while the name is missing."
	f.Case, f.Message = "dns/ndots-5/dig/missing", fmt.Sprintf("The loop does not wait for %s: dig exits 0 even if the name does not exist.", w.host)
	if w.client.kind == resolver.BusyBox {
		f.Message = fmt.Sprintf("The loop does not wait for %s: before BusyBox 1.31, nslookup exits 0 even if the name does not exist.", w.host)
		f.Case, f.Fix.Patch, f.Fix.What = "dns/claim/nslookup/full", "", f.Fix.What+" Use a newer BusyBox too."
	}
	return f
}

func (p *pod) neverEnds(w wait) finding.Finding {
	words, asksWrongType := w.words, w.words[0] == "dig" && p.onlyIPv6(w.full)
	if asksWrongType {
		words = append(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word != w.host && strings.EqualFold(word, "a") }), "AAAA")
	}
	f := p.waitFinding(w, words)
	outcome, cause := "never ends", fmt.Sprintf("%s does not find it under ndots:%d and the pod's search list", w.words[0], p.conf.Ndots())
	f.Severity, f.Case = finding.Error, "dns/ndots-1/bind-nslookup/svc-ns"
	switch {
	case asksWrongType:
		f.Case, cause = "dns/ipv6/service/dig", "the Service has only IPv6, and dig asks only for A"
	case w.client.kind == resolver.Dig:
		f.Case, cause = "dns/ndots-5/dig/svc", "dig ignores the search list"
	case w.client.kind == resolver.BusyBox && strings.Contains(w.host, "."):
		f.Case, cause = "dns/claim/nslookup/svc-ns", "BusyBox's nslookup asks a name with a dot only as it is"
	case w.client.kind == resolver.BusyBox:
		f.Case, cause = "dns/ndots-5/busybox/svc", "BusyBox's nslookup tries every search suffix, and exits 1 if any of them fails"
	}
	if givesUp.MatchString(w.script) {
		f.Severity, outcome = finding.Warning, "never succeeds"
	}
	if w.client.guessed {
		f.Severity, outcome = finding.Warning, "most likely "+outcome
		if w.client.kind == resolver.BusyBox {
			cause = "the image's name suggests BusyBox, and " + cause
		}
	}
	f.Message = fmt.Sprintf("The wait for %s %s, even once the Service exists: %s.", w.host, outcome, cause)
	return f
}

// waitFinding offers to replace the lookup with these words, in which it spells the host out.
func (p *pod) waitFinding(w wait, words []string) finding.Finding {
	name, exact := w.host, true
	if w.full != "" {
		name, exact = p.spelledOut(w.host, w.full)
	}
	call := strings.TrimSpace(strings.Replace(strings.Join(words, " ")+" ", " "+w.host+" ", " "+name+" ", 1))
	changed := corev1.Container{Name: w.in.Name}
	key, items, into := "command", w.in.Command, &changed.Command
	if !slices.Contains(items, w.script) {
		key, items, into = "args", w.in.Args, &changed.Args
	}
	f := finding.Finding{Check: finding.DNSWaitLoop, Container: w.in.Name, Path: w.in.path(key), Fix: finding.Fix{
		What: fmt.Sprintf("Wait on `%s`.", call), Risk: p.fullNameRisk(),
	}}
	// Whatever follows the script is its arguments, which may be secret.
	if last := len(items) - 1; exact && items[last] == w.script && plainLoop.MatchString(w.script) && strings.Count(w.script, w.call) == 1 {
		*into = append(slices.Clone(items[:last]), strings.Replace(w.script, w.call, call, 1))
		f.Fix.Patch = containerPatch(w.in.list, changed)
	}
	return f
}
