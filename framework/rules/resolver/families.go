package resolver

import (
	"errors"
	"slices"
)

// byFamily completes a lookup that ended at a name with an IPv6 address.
func byFamily(lookup Lookup, world World, p Prediction) (Prediction, error) {
	at := slices.IndexFunc(p.Queries, func(q Query) bool { return len(world.records(q.Name, typeAAAA)) > 0 })
	if at < 0 {
		return p, nil
	}
	p.SearchRule = p.Rule
	ipv4 := world.records(p.Queries[at].Name, typeA)
	switch client := lookup.Client; {
	case client == Dig || client == DigSearch:
		p.Rule = digOnlyA
	case len(ipv4) == 0 && (client == Nslookup || client == Host):
		p.Rule = bindFollowsUp
	case len(ipv4) == 0:
	case client.Connects():
		return Prediction{}, errors.New("no rule says which IP family the client connects to: nginx chooses by chance, and wget by how it was built")
	default:
		p.Rule = bothFamilies
	}
	return p, nil
}
