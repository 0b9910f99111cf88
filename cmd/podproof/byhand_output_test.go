package main_test

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/resolver"
)

// These functions read an exported case's output as a person would, and share no code with the suites' observation.

// sections cuts the output at its headings.
func sections(output string) map[string]string {
	found, heading := map[string]string{}, ""
	for line := range strings.Lines(output) {
		if text, ok := strings.CutPrefix(line, "== "); ok {
			heading = strings.TrimSpace(text)
		} else {
			found[heading] += line
		}
	}
	return found
}

var (
	statLine   = regexp.MustCompile(`(?m)^([-dlp])\S{9} (\d+:\d+) (\d{4}) /volumes/demo/?(.*)$`)
	accessLine = regexp.MustCompile(`(?m)^(groups of the process|new file|read|write)(?: (.+))?: (.+)$`)
	timestamp  = regexp.MustCompile(`^\.\.\d[\d_.]+`)
	entryKinds = map[string]string{"-": "file", "d": "dir", "l": "link", "p": "fifo"}
)

// volumeFacts returns the run's facts and the output's. The output does not sum up changes, or judge a patch.
func volumeFacts(ran results.Facts, output string) (want, got results.Facts) {
	want, got = results.Facts{}, results.Facts{}
	for fact, value := range ran {
		if _, reason, isEvent := strings.Cut(fact, "event "); isEvent {
			got[fact] = map[bool]string{true: "present", false: "none"}[strings.Contains(output, reason)]
		}
		if !strings.HasSuffix(fact, "change") && !strings.HasSuffix(fact, "patch of fsGroupPolicy") {
			want[fact] = value
		}
	}
	named := func(kind, name string) string {
		if quoted := strconv.Quote(name); strings.ContainsAny(quoted, ` \`) {
			name = quoted
		}
		return strings.TrimSpace(kind + " " + name)
	}
	for heading, text := range sections(output) {
		prefix := strings.TrimPrefix(heading+": ", "observed: ")
		for _, entry := range statLine.FindAllStringSubmatch(text, -1) {
			fact, value := named(entryKinds[entry[1]], timestamp.ReplaceAllString(entry[4], "..timestamp")), entry[2]+" "+entry[3]
			if entry[4] == "" {
				fact = "root"
			} else if entry[1] == "l" {
				value = entry[2]
			}
			got[prefix+fact] = value
		}
		for _, access := range accessLine.FindAllStringSubmatch(text, -1) {
			got[prefix+named(access[1], access[2])] = access[3]
		}
	}
	return want, got
}

var (
	ownNamespace = regexp.MustCompile(`podproof-h[0-9a-f]{6}-dns`)
	queryLine    = regexp.MustCompile(`"(\S+) IN (\S+)\. [^"]*" (\S+)`)
	serviceLine  = regexp.MustCompile(`(?m)^nginx +ClusterIP +(\S+)`)
	refusal      = regexp.MustCompile(`is invalid: ([\w.]+)`)
)

// lookupFacts returns the run's facts and the output's. By hand the nameserver is another, and queries are in any order.
func lookupFacts(ran results.Facts, output string) (want, got results.Facts) {
	parts := sections(strings.ReplaceAll(ownNamespace.ReplaceAllString(output, "NS"), "NS-b", "OTHER"))
	want, got = maps.Clone(ran), results.Facts{}
	delete(want, "nameservers")
	if text, offered := parts["api"]; offered {
		got["api"] = "accepts the pod"
		if field := refusal.FindStringSubmatch(text); field != nil {
			got["api"] = "refuses " + field[1]
		}
		return want, got
	}
	conf := resolver.Parse(parts["resolv.conf"])
	got["search"], got["options"] = strings.Join(conf.Search, "\n"), strings.Join(slices.Sorted(slices.Values(conf.Options)), " ")
	answer, lookedUp := parts["answer"]
	if !lookedUp {
		got["warning"] = cmp.Or(regexp.MustCompile("DNSConfigForming").FindString(parts["events"]), "none")
		return want, got
	}
	got["answer"] = "none"
	for i, service := range serviceLine.FindAllStringSubmatch(parts["addresses"], 2) {
		if regexp.MustCompile(`\b` + regexp.QuoteMeta(service[1]) + `\b`).MatchString(answer) {
			got["answer"] = []string{"Service nginx in NS", "Service nginx in OTHER"}[i]
		}
	}
	if page := regexp.MustCompile(`served from \S+`).FindString(answer); page != "" {
		got["page"] = page
	}
	_, code, _ := strings.Cut(answer, "exit code: ")
	got["exit code"] = strings.TrimSpace(code)
	var queries []string
	for _, query := range queryLine.FindAllStringSubmatch(parts["queries"], -1) {
		queries = append(queries, strings.Join(query[1:], " "))
	}
	sorted := func(lines []string) string { return strings.Join(slices.Sorted(slices.Values(lines)), "\n") }
	got["queries"], got["query count"] = sorted(queries), strconv.Itoa(len(queries))
	want["queries"] = sorted(strings.Split(want["queries"], "\n"))
	return want, got
}
