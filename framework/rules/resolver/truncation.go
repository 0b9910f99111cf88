package resolver

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
)

const (
	// An address takes 16 bytes of a reply. No client offers more than 1232 for one over UDP, and BusyBox has 512.
	mostOverUDP       = 1232 / 16
	mostForBusyBox    = 512 / 16
	muslMostAddresses = 48
	// These are the sizes of glibc's scratch_buffer, and of its gaih_addrtuple on a 64-bit CPU.
	glibcFirstBuffer, glibcAddressBytes = 1024, 40
)

var muslHasTCP = version.MajorMinor(1, 2).WithPatch(4)

// afterTruncation completes a lookup whose answer fits no client's UDP buffer. Where the client gives only a part of
// the addresses, the prediction holds at least as many, and which ones is the server's choice.
func afterTruncation(lookup Lookup, p Prediction) (Prediction, error) {
	if lookup.Client == BusyBox128 || lookup.Conf.hasAny("use-vc", "single-request", "single-request-reopen") {
		return Prediction{}, errors.New("no rule describes a truncated answer for this client and these options")
	}
	answered := p.Queries[slices.IndexFunc(p.Queries, func(q Query) bool { return q.Reply == Answer })].Name
	repeated, rounds := []string{typeA}, 1
	switch p.Rule = retryOverTCP; {
	case lookup.Client == BusyBox, lookup.Client == Musl && lookup.Version != nil && lookup.Version.LessThan(muslHasTCP):
		p.Addresses, p.Rule, repeated = p.Addresses[:mostForBusyBox], udpOnly, nil
	case lookup.Client == Musl:
		p.Addresses, p.Rule = p.Addresses[:muslMostAddresses], muslAddressLimit
	case lookup.Client == Glibc, lookup.Client == HTTP:
		repeated, p.Rule = append(repeated, typeAAAA), glibcStartsOver
		for room := glibcFirstBuffer; room < len(p.Addresses)*glibcAddressBytes+len(answered); room *= 2 {
			rounds++
		}
	}
	staysOnTCP := lookup.Client == Nslookup || lookup.Client == Host
	for _, query := range p.Queries {
		switch {
		case query.Name != answered:
		case slices.Contains(repeated, query.Type):
			p.Queries, p.OverTCP = append(p.Queries, query), p.OverTCP+1
		case staysOnTCP:
			p.OverTCP++
		}
	}
	p.Queries, p.OverTCP = slices.Repeat(p.Queries, rounds), p.OverTCP*rounds
	return p, nil
}
