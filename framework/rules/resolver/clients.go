package resolver

import (
	"fmt"
	"slices"
	"strings"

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
)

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
}

// Predict says what the client asks, what it answers and how it exits.
func Predict(lookup Lookup, world World) (Prediction, error) {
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
	case Dig:
		return plan{names: []string{lookup.bare()}, rule: digNoSearch}.walk(world, typeA), nil
	}
	return Prediction{}, fmt.Errorf("no rules describe the DNS client %q", lookup.Client)
}

// glibc also describes Go, which searches alike.
func glibc(lookup Lookup, world World, notFound int) Prediction {
	search := lookup.plan(lookup.Conf.Search, bareThenSuffixes)
	search.persistent = true
	return search.walk(world, typeA, typeAAAA).exiting(notFound)
}

func musl(lookup Lookup, world World) Prediction {
	search := lookup.plan(lookup.Conf.Search, muslBareOnly)
	if search.rule == suffixesFirst && len(lookup.Conf.searchLine()) > muslLineBytes {
		search = plan{names: []string{lookup.bare()}, rule: MuslLongLine}
	}
	if lookup.NoIPv6 {
		return search.walk(world, typeA).exiting(exitGetentNotFound)
	}
	return search.walk(world, typeA, typeAAAA).exiting(exitGetentNotFound)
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
		prediction.Addresses = append(prediction.Addresses, world.Addresses[world.canonical(name)]...)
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
	// persistent is true if only an answer ends the search.
	persistent bool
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
		case reply == Answer:
			prediction.Addresses = world.Addresses[world.canonical(name)]
			return prediction
		case reply == NXDomain || i == len(p.names)-1:
		case p.persistent:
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
