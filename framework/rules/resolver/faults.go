package resolver

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/rules"
)

// Fault is what is wrong with a nameserver.
type Fault string

// The faults.
const (
	// Silent drops every query.
	Silent Fault = "silent"
	// Slow gives the right reply, after every other server.
	Slow Fault = "slow"
	// Public says NXDOMAIN at once, as a public resolver does to a cluster's names.
	Public Fault = "public"
	// Lossy drops a query whose socket still awaits a reply, as the race in conntrack does now and then.
	Lossy Fault = "lossy"
)

const defaultTimeout, defaultAttempts = 5, 2

// exchange is what becomes of the queries for one name.
type exchange struct {
	// winner is the fault of the server whose reply counts, and Silent if there is none.
	winner Fault
	// each is lost on every name of the search, and once on the first alone.
	each, once time.Duration
	rule       rules.Rule
}

// despiteFaults is a lookup in a pod that has a faulty nameserver.
func despiteFaults(lookup Lookup, world World) (Prediction, error) {
	servers := lists.Map(lookup.Conf.Nameservers, func(server string) Fault { return world.Faults[server] })
	if err := checkPredictable(lookup, servers); err != nil {
		return Prediction{}, err
	}
	e := inTurn(lookup, servers)
	if lookup.Client == Musl {
		e = allAtOnce(lookup, servers)
	}
	if e.winner == Silent && !strings.HasSuffix(lookup.Name, ".") {
		return Prediction{}, errors.New("where no reply comes, the rules describe only a name that ends in a dot")
	} else if e.winner == Silent || e.winner == Public {
		world = World{}
	}
	p, err := search(lookup, world)
	if err != nil || len(p.Addresses) > mostOverUDP {
		return Prediction{}, cmp.Or(err, errors.New("a faulty nameserver takes no TCP, which so large an answer needs"))
	}
	p.Rule = e.rule
	// The timers of BIND and c-ares vary by version and by chance, and a slow server takes a time of its own.
	if lookup.Client != Nslookup && lookup.Client != CAres && e.winner != Slow {
		names := len(lists.GroupBy(p.Queries, func(q Query) string { return q.Name }))
		p.Wait = new(e.once + e.each*time.Duration(names))
	}
	return p, nil
}

func checkPredictable(lookup Lookup, servers []Fault) error {
	timeout, attempts := lookup.Conf.number("timeout", defaultTimeout), lookup.Conf.number("attempts", defaultAttempts)
	switch client := lookup.Client; {
	case !slices.Contains([]Client{Glibc, HTTP, Musl, Go, BusyBox, Nslookup, CAres}, client):
		return errors.New("no rule describes this client with a faulty nameserver")
	case lookup.Conf.hasAny("rotate", "use-vc"):
		return errors.New("no rule describes rotate or use-vc with a faulty nameserver")
	case timeout < 1 || timeout > defaultTimeout || attempts < 1 || attempts > 3:
		return errors.New("with a faulty nameserver, timeout must be from 1 to 5, and attempts from 1 to 3")
	case len(servers) > 2 || len(servers) > 1 && slices.Contains(servers, Lossy):
		return errors.New("a faulty nameserver may have one other beside it, and a lossy one none")
	case client == Musl && slices.Contains(servers, Public) && slices.Contains(servers, ""):
		return errors.New("musl takes the first reply, and chance decides that; use the slow server for the cluster's")
	case client == Nslookup && len(servers) > 1 && servers[0] != Silent && servers[1] == Silent:
		return errors.New("no rule describes BIND's nslookup with a silent second nameserver")
	case client == BusyBox && !strings.Contains(lookup.Name, "."):
		return errors.New("with a faulty nameserver, the rules describe BusyBox only on a name with a dot")
	}
	return nil
}

func (c Conf) timeout() time.Duration {
	return time.Duration(c.number("timeout", defaultTimeout)) * time.Second
}

func (c Conf) attempts() time.Duration { return time.Duration(c.number("attempts", defaultAttempts)) }

func inTurn(lookup Lookup, servers []Fault) exchange {
	conf, oneByOne := lookup.Conf, lookup.Conf.hasAny("single-request", "single-request-reopen")
	timeout, rounds := conf.timeout(), conf.attempts()
	switch {
	case lookup.Client == BusyBox:
		// It reads neither option, and its attempts all lie within one timeout.
		timeout, rounds = Conf{}.timeout(), 1
	case lookup.Client == Go && oneByOne:
		timeout *= 2
	}
	switch at := slices.IndexFunc(servers, func(fault Fault) bool { return fault != Silent }); {
	case at < 0:
		return exchange{winner: Silent, each: timeout * rounds * time.Duration(len(servers)), rule: noReply}
	case servers[at] == Public:
		return exchange{winner: Public, each: timeout * time.Duration(at), rule: nxDomainIsFinal}
	case lookup.Client == Nslookup && slices.Contains(servers, Public):
		return exchange{winner: Public, rule: bindWantsRecursion}
	case servers[at] != Lossy:
		return exchange{winner: servers[at], each: timeout * time.Duration(at), rule: nameserversInTurn}
	case lookup.Client == BusyBox:
		return exchange{winner: Lossy, each: timeout / defaultAttempts, rule: lostQueryResent}
	case lookup.Client == Go:
		return exchange{winner: Lossy, rule: goOwnSockets}
	case oneByOne:
		return exchange{winner: Lossy, rule: singleRequest}
	default:
		return exchange{winner: Lossy, once: timeout, rule: lostQueryStalls}
	}
}

func allAtOnce(lookup Lookup, servers []Fault) exchange {
	timeout, attempts := lookup.Conf.timeout(), lookup.Conf.attempts()
	for _, fastest := range []Fault{Public, "", Slow} {
		if slices.Contains(servers, fastest) {
			return exchange{winner: fastest, rule: muslAllAtOnce}
		}
	}
	switch {
	case servers[0] == Lossy && lookup.NoIPv6:
		return exchange{winner: Lossy, rule: lostQueryResent}
	case servers[0] == Lossy && attempts > 1:
		return exchange{winner: Lossy, each: timeout / attempts, rule: lostQueryResent}
	}
	return exchange{winner: Silent, each: timeout, rule: noReply}
}
