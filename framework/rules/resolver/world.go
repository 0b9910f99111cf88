package resolver

import (
	"slices"
	"strings"

	netutils "k8s.io/utils/net"
)

// Reply is how a server answers a query.
type Reply string

// The replies that clients tell apart.
const (
	Answer Reply = "answer"
	// NoData means that the name exists and has no record of the type.
	NoData   Reply = "NODATA"
	NXDomain Reply = "NXDOMAIN"
	ServFail Reply = "SERVFAIL"
)

// Code is the response code that a server logs, which is the same for an answer and for NODATA.
func (r Reply) Code() string {
	if r == Answer || r == NoData {
		return "NOERROR"
	}
	return string(r)
}

// World is what a pod's nameserver knows. Its names have no trailing dot.
type World struct {
	// Addresses holds the names that exist. One without addresses gives NODATA.
	Addresses map[string][]string
	// Aliases holds the target of each CNAME.
	Aliases map[string]string
	// Wildcards holds the addresses that any other name under a suffix has.
	Wildcards map[string][]string
	// Faults holds what is wrong with a nameserver, by its address.
	Faults map[string]Fault
	// Zones holds the reply for any other name under a suffix. The longest suffix wins, "" is the root,
	// and a name under none gets NXDOMAIN.
	Zones map[string]Reply
}

func (w World) canonical(name string) string {
	if target, ok := w.Aliases[name]; ok {
		return target
	}
	return name
}

// addresses reports whether the name exists.
func (w World) addresses(name string) ([]string, bool) {
	if addresses, ok := w.Addresses[w.canonical(name)]; ok {
		return addresses, true
	}
	for suffix, addresses := range w.Wildcards {
		if strings.HasSuffix(name, "."+suffix) {
			return addresses, true
		}
	}
	return nil, false
}

// records are those of the name's addresses that queries of these types give.
func (w World) records(name string, types ...string) []string {
	addresses, _ := w.addresses(name)
	return slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return !slices.Contains(types, typeOf(address)) })
}

func typeOf(address string) string {
	if netutils.IsIPv6String(address) {
		return typeAAAA
	}
	return typeA
}

func (w World) ask(recordType, name string) Query {
	return Query{Type: recordType, Name: name, Reply: w.reply(recordType, w.canonical(name))}
}

func (w World) reply(recordType, name string) Reply {
	if _, exists := w.addresses(name); exists {
		if len(w.records(name, recordType)) > 0 {
			return Answer
		}
		return NoData
	}
	for {
		if reply, ok := w.Zones[name]; ok {
			return reply
		}
		if name == "" {
			return NXDomain
		}
		_, name, _ = strings.Cut(name, ".")
	}
}
