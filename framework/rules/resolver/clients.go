package resolver

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/rules"
)

// Client is a program that resolves names.
type Client string

// The clients.
const (
	// Glibc and Musl are getaddrinfo, as called by getent ahosts.
	Glibc Client = "glibc"
	Musl  Client = "musl"
	// Go is the resolver written in Go, which a static binary uses.
	Go Client = "go"
	// HTTP is BusyBox wget on glibc.
	HTTP Client = "http"
	// BusyBox is the nslookup of BusyBox 1.31 and later.
	BusyBox    Client = "busybox"
	BusyBox128 Client = "busybox-1.28"
	// Nslookup, Host, Dig and DigSearch are BIND's tools.
	Nslookup  Client = "bind-nslookup"
	Host      Client = "host"
	Dig       Client = "dig"
	DigSearch Client = "dig-search"
	// CAres is ares_getaddrinfo, as called by ahost.
	CAres Client = "c-ares"
	// Nginx is proxy_pass to a name in a variable, which nginx's own resolver looks up.
	Nginx Client = "nginx-proxy"
)

// Connects reports whether the client goes on to fetch a page from the address.
func (c Client) Connects() bool { return c == HTTP || c == Nginx }

const (
	typeA     = "A"
	typeAAAA  = "AAAA"
	typeMX    = "MX"
	typeHTTPS = "HTTPS"

	// These two are what fits a buffer of 256 and of 512 bytes; musl needs room for the newline as well.
	muslLineBytes    = 254
	busyBoxLineBytes = 511
	bindSuffixes     = 8

	exitFailure        = 1
	exitGetentNotFound = 2
)

var bindTakesAllSuffixes = version.MajorMinor(9, 21).WithPatch(4)

// Lookup is one name given to one client.
type Lookup struct {
	Client Client
	// Version is the client's. Nil stands for the newest stable release.
	Version *version.Version
	Name    string
	Conf    Conf
	// NoIPv6 is true in a pod that lacks even ::1, where musl asks for no IPv6 address.
	NoIPv6 bool
}

// Query is one question that a server receives, and its reply.
type Query struct {
	Type, Name string
	Reply      Reply
}

// Prediction is what a lookup does.
type Prediction struct {
	// Queries are in order within a record type, and leave out the repeats that follow a SERVFAIL.
	// They are nil for BusyBox128, whose C library depends on the build.
	Queries   []Query
	Addresses []string
	ExitCode  int
	Rule      rules.Rule
	// SearchRule is the rule that chose the names, where one about IP families has taken its place as Rule.
	SearchRule rules.Rule
	// OverTCP is how many of the queries go over TCP.
	OverTCP int
	// Wait is how long the client waits for replies that never come. It is nil unless a nameserver is faulty and a rule says.
	Wait *time.Duration
}

// Predict says what the client asks, what it answers and how it exits.
func Predict(lookup Lookup, world World) (Prediction, error) {
	if slices.ContainsFunc(lookup.Conf.Nameservers, func(server string) bool { return world.Faults[server] != "" }) {
		return despiteFaults(lookup, world)
	}
	prediction, err := search(lookup, world)
	if err == nil && len(prediction.Addresses) > mostOverUDP {
		return afterTruncation(lookup, prediction)
	} else if err != nil {
		return Prediction{}, err
	}
	return byFamily(lookup, world, prediction)
}

// search is the lookup where every query gets its whole reply.
func search(lookup Lookup, world World) (Prediction, error) {
	switch lookup.Client {
	case Glibc, Go:
		return glibc(lookup, world, exitGetentNotFound), nil
	case HTTP:
		return glibc(lookup, world, exitFailure), nil
	case BusyBox128:
		prediction := glibc(lookup, world, exitFailure)
		prediction.Queries, prediction.Rule = nil, busyBoxLibc
		return prediction, nil
	case Musl:
		return musl(lookup, world), nil
	case BusyBox:
		return busyBox(lookup, world), nil
	case Nslookup:
		return bindAndFollowUp(lookup, world, typeAAAA), nil
	case Host:
		return bindAndFollowUp(lookup, world, hostFollowUps(lookup.Version)...), nil
	case DigSearch:
		return bind(lookup, world), nil
	case CAres:
		// ahost exits 0 whatever it finds.
		names := lookup.plan(lookup.Conf.Search, bareThenSuffixes)
		names.goesOnAfter = []Reply{NoData}
		return names.walk(world, typeA, typeAAAA), nil
	case Nginx:
		return plan{names: []string{lookup.bare()}, rule: nginxNoSearch}.walk(world, typeA, typeAAAA).exiting(exitFailure), nil
	case Dig:
		return plan{names: []string{lookup.bare()}, rule: digNoSearch}.walk(world, typeA), nil
	}
	return Prediction{}, fmt.Errorf("no rules describe the DNS client %q", lookup.Client)
}

// glibc also describes Go, which searches alike.
func glibc(lookup Lookup, world World, notFound int) Prediction {
	names := lookup.plan(lookup.Conf.Search, bareThenSuffixes)
	names.goesOnAfter = []Reply{NoData, ServFail}
	return names.walk(world, typeA, typeAAAA).exiting(notFound)
}

func musl(lookup Lookup, world World) Prediction {
	names := lookup.plan(lookup.Conf.Search, muslBareOnly)
	if names.rule == suffixesFirst && len(lookup.Conf.searchLine()) > muslLineBytes {
		names = plan{names: []string{lookup.bare()}, rule: MuslLongLine}
	}
	if lookup.NoIPv6 {
		return names.walk(world, typeA).exiting(exitGetentNotFound)
	}
	return names.walk(world, typeA, typeAAAA).exiting(exitGetentNotFound)
}

// bind is the search for an IPv4 address that all of BIND's tools share. dig exits 0 on any reply.
func bind(lookup Lookup, world World) Prediction {
	suffixes := lookup.Conf.Search
	if lookup.Version == nil || lookup.Version.LessThan(bindTakesAllSuffixes) {
		suffixes = suffixes[:min(len(suffixes), bindSuffixes)]
	}
	prediction := lookup.plan(suffixes, bindBareOnly).walk(world, typeA)
	if len(lookup.Conf.Search) > bindSuffixes && len(prediction.Queries) > bindSuffixes {
		prediction.Rule = bindEightSuffixes
	}
	return prediction
}

// bindAndFollowUp asks for the other types only once a name exists, and asks for its canonical name.
func bindAndFollowUp(lookup Lookup, world World, types ...string) Prediction {
	prediction := bind(lookup, world)
	last := prediction.Queries[len(prediction.Queries)-1]
	if last.Reply == NXDomain || last.Reply == ServFail {
		prediction.ExitCode = exitFailure
		return prediction
	}
	for _, recordType := range types {
		prediction.Queries = append(prediction.Queries, world.ask(recordType, world.canonical(last.Name)))
		prediction.Addresses = append(prediction.Addresses, world.records(last.Name, recordType)...)
	}
	return prediction
}

// hostFollowUps is what host asks after A. HTTPS came with BIND 9.20.7 and 9.21.6, and never to 9.18.
func hostFollowUps(bind *version.Version) []string {
	if bind != nil && (bind.LessThan(version.MajorMinor(9, 20).WithPatch(7)) || bind.Minor() == 21 && bind.Patch() < 6) {
		return []string{typeAAAA, typeMX}
	}
	return []string{typeAAAA, typeMX, typeHTTPS}
}

func busyBox(lookup Lookup, world World) Prediction {
	names, prediction := []string{lookup.bare()}, Prediction{Rule: busyBoxBareOnly}
	if !strings.Contains(lookup.Name, ".") && len(lookup.Conf.Search) > 0 {
		line := lookup.Conf.searchLine()
		prediction.Rule = busyBoxAllSuffixes
		if len(line) > busyBoxLineBytes {
			line, prediction.Rule = line[:busyBoxLineBytes], busyBoxLongLine
		}
		names = lookup.suffixed(Parse(line).Search)
	}
	for _, name := range names {
		query := world.ask(typeA, name)
		prediction.Queries = append(prediction.Queries, query, world.ask(typeAAAA, name))
		addresses, _ := world.addresses(name)
		prediction.Addresses = append(prediction.Addresses, addresses...)
		if query.Reply == NXDomain || query.Reply == ServFail {
			prediction.ExitCode = exitFailure
		}
	}
	// Before that rule held, it exited 0 on any reply.
	if lookup.Version != nil && !busyBoxAllSuffixes.HoldsIn(lookup.Version) {
		prediction.ExitCode = 0
	}
	return prediction
}

// plan is the names that a client is prepared to ask, one after another.
type plan struct {
	names []string
	rule  rules.Rule
	// goesOnAfter holds the replies, besides NXDOMAIN, that do not end the search.
	goesOnAfter []Reply
}

// plan orders the names. The clients part ways on a name with enough dots, and manyDots says how.
func (l Lookup) plan(suffixes []string, manyDots rules.Rule) plan {
	bare := []string{l.bare()}
	switch {
	case strings.HasSuffix(l.Name, "."):
		return plan{names: bare, rule: trailingDot}
	case strings.Count(l.Name, ".") < l.Conf.Ndots():
		return plan{names: slices.Concat(l.suffixed(suffixes), bare), rule: suffixesFirst}
	case manyDots == bareThenSuffixes:
		return plan{names: slices.Concat(bare, l.suffixed(suffixes)), rule: manyDots}
	}
	return plan{names: bare, rule: manyDots}
}

func (p plan) walk(world World, types ...string) Prediction {
	prediction := Prediction{Rule: p.rule}
	for i, name := range p.names {
		for _, recordType := range types {
			prediction.Queries = append(prediction.Queries, world.ask(recordType, name))
		}
		switch reply := world.ask(typeA, name).Reply; {
		case len(world.records(name, types...)) > 0:
			prediction.Addresses = world.records(name, types...)
			if _, own := world.Addresses[world.canonical(name)]; !own {
				prediction.Rule = wildcardCaptures
			}
			return prediction
		case len(world.records(name, typeAAAA)) > 0:
			// The name is found, and the client has not asked for its family.
			return prediction
		case reply == NXDomain || i == len(p.names)-1:
		case slices.Contains(p.goesOnAfter, reply):
			prediction.Rule = searchGoesOn
		default:
			prediction.Rule = searchStops
			return prediction
		}
	}
	return prediction
}

func (p Prediction) exiting(notFound int) Prediction {
	if len(p.Addresses) == 0 {
		p.ExitCode = notFound
	}
	return p
}

func (l Lookup) bare() string { return strings.TrimSuffix(l.Name, ".") }

func (l Lookup) suffixed(suffixes []string) []string {
	names := make([]string, len(suffixes))
	for i, suffix := range suffixes {
		names[i] = strings.TrimRight(l.Name+"."+suffix, ".")
	}
	return names
}
