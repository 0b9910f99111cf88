package dns

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/rules/resolver"
)

const helperPath = "/podproof-helper"

// program is how to run a client and read what it prints.
type program struct {
	// title names the client in a sentence.
	title string
	role  cluster.Role
	// command takes the name as its last argument.
	command []string
	version []string
	// shown stands in the results for a command that is a script.
	shown string
	// answerAfter is the text before which any address is the server's.
	answerAfter string
	// atOnce is true if the client does not wait for one reply before its next query, so that order means nothing.
	atOnce bool
	// lineMark is in one line for each lookup, where the client takes many names.
	lineMark string
	// fixedTimers is true if the client waits equally long for a lost reply each time.
	fixedTimers bool
}

var programs = map[resolver.Client]program{
	resolver.Glibc: {
		title: "glibc", role: cluster.RoleGlibc, lineMark: "STREAM", fixedTimers: true,
		// Without the flag, whether AAAA is asked depends on the network plugin's link-local addresses.
		command: []string{"getent", "--no-addrconfig", "ahosts"}, version: []string{"getent", "--version"},
	},
	resolver.Musl: {
		title: "musl", role: cluster.RoleMusl, lineMark: "STREAM", fixedTimers: true,
		command: []string{"getent", "ahosts"}, version: fixtures.Script("dns-musl-version"),
	},
	resolver.Go: {
		title: "Go's resolver", role: cluster.RoleHelper, lineMark: ".", fixedTimers: true,
		command: []string{helperPath, "resolve", "lookup"}, version: []string{helperPath, "resolve", "version"},
	},
	resolver.HTTP: {
		title: "wget", role: cluster.RoleShell, fixedTimers: true,
		command: []string{"wget", "-O", "-"}, version: fixtures.Script("dns-wget-version"),
	},
	resolver.BusyBox: {
		title: "BusyBox nslookup", role: cluster.RoleShell, answerAfter: "Name:", atOnce: true, fixedTimers: true,
		command: []string{"nslookup"}, version: []string{"nslookup", "--help"},
	},
	resolver.BusyBox128: {
		title: "BusyBox 1.28 nslookup", role: cluster.RoleBusyBox128, answerAfter: "Name:",
		command: []string{"nslookup"}, version: []string{"nslookup", "--help"},
	},
	resolver.Nslookup: {
		title: "BIND nslookup", role: cluster.RoleBIND, answerAfter: "Name:",
		command: []string{"nslookup"}, version: []string{"nslookup", "-version"},
	},
	resolver.Host: {
		title: "host", role: cluster.RoleBIND, answerAfter: " has ",
		command: []string{"host"}, version: []string{"host", "-V"},
	},
	resolver.Dig: {
		title: "dig", role: cluster.RoleBIND,
		command: []string{"dig", "+short"}, version: []string{"dig", "-v"},
	},
	resolver.DigSearch: {
		title: "dig +search", role: cluster.RoleBIND, lineMark: ".",
		command: []string{"dig", "+short", "+search"}, version: []string{"dig", "-v"},
	},
	resolver.CAres: {
		title: "c-ares", role: cluster.RoleCAres,
		command: []string{"ahost"}, version: []string{"ahost", "-h"},
	},
	resolver.Nginx: {
		title: "nginx's resolver", role: cluster.RoleNginx, answerAfter: "X-Upstream:", shown: "nginx proxy_pass",
		command: fixtures.Script("dns-nginx", strconv.Itoa(webPort)), version: []string{"nginx", "-v"},
	},
}

var (
	versionPattern = regexp.MustCompile(`\d+\.\d+(\.\d+)?`)
	// wgetPeer is wget's line "Connecting to NAME:PORT (ADDRESS:PORT)".
	wgetPeer = regexp.MustCompile(`\(\[?([\da-f.:]+?)\]?:\d+\)`)
	// complaint is a line in which Go or BIND names the server that disappointed it.
	complaint = regexp.MustCompile(`(?m)^(;;|lookup ).*$`)
)

// versionIn reads what the program's version command printed.
func (p program) versionIn(output string) (string, error) {
	if strings.Contains(output, "podproof-other-libc") {
		return "", cluster.UnavailableError("the shell image's wget is not linked with glibc, so it resolves names by other rules; " +
			"use a glibc build of BusyBox, such as the default one")
	}
	printed := versionPattern.FindString(output)
	if printed == "" {
		return "", fmt.Errorf("%s printed no version: %s", p.title, strings.TrimSpace(output))
	}
	return printed, nil
}

// addresses returns the addresses that a run of the program gave as its answer.
func (p program) addresses(output string) []string {
	_, answer, _ := strings.Cut(complaint.ReplaceAllString(output, ""), p.answerAfter)
	var addresses []string
	for word := range strings.FieldsSeq(wgetPeer.ReplaceAllString(answer, "$1")) {
		if _, err := netip.ParseAddr(word); err == nil && !slices.Contains(addresses, word) {
			addresses = append(addresses, word)
		}
	}
	return addresses
}

// target writes a name as the client takes it.
func target(client resolver.Client, name string) string {
	if client == resolver.HTTP {
		return "http://" + net.JoinHostPort(name, strconv.Itoa(webPort)) + "/"
	}
	return name
}

// container is the name of the role's container in a client pod.
func container(role cluster.Role) string { return strings.ReplaceAll(string(role), ".", "-") }
