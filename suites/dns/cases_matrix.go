package dns

import (
	"fmt"
	"slices"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/rules/resolver"
)

// form is one way to write a name.
type form struct {
	id, name, what string
}

var (
	formService    = form{"svc", "nginx", "a Service by its name alone"}
	formNamespace  = form{"svc-ns", "nginx.NS", "a Service with its namespace"}
	formSvc        = form{"svc-ns-svc", "nginx.NS.svc", "a Service without the cluster's domain"}
	formFull       = form{"full", "nginx.NS.svc.cluster.local", "a Service's full name"}
	formFullDot    = form{"full-dot", "nginx.NS.svc.cluster.local.", "a Service's full name with a trailing dot"}
	formOther      = form{"other-namespace", "nginx.OTHER", "a Service in another namespace"}
	formHeadless   = form{"headless", "headless", "a headless Service"}
	formExternal   = form{"external-name", "external.NS.svc.cluster.local.", "an ExternalName Service"}
	formMissing    = form{"missing", "missing", "a name that does not exist"}
	formOutside    = form{"outside", outsideName, "an outside name of two dots"}
	formOutsideDot = form{"outside-dot", outsideName + ".", "an outside name with a trailing dot"}
	formLong       = form{"outside-long", longOutsideName, "an outside name of five dots"}
)

// everyClient leaves out BusyBox 1.28, which has only the few cases that show how it differs.
var everyClient = []resolver.Client{
	resolver.Glibc, resolver.Musl, resolver.Go, resolver.HTTP,
	resolver.BusyBox, resolver.Nslookup, resolver.Host, resolver.Dig, resolver.DigSearch, resolver.CAres, resolver.Nginx,
}

func withNdots(ndots int) podSettings {
	if ndots == facts.DNSDefaultNdots {
		return podSettings{}
	}
	return podSettings{Config: dnsConfig{Options: []string{fmt.Sprintf("ndots:%d", ndots)}}}
}

func matrixCase(ndots int, client resolver.Client, f form) testCase {
	return testCase{
		Info: cases.Info{
			ID:      facts.DNSCell{Ndots: ndots, Client: string(client), Form: f.id}.ID(),
			Summary: fmt.Sprintf("With ndots:%d, %s looks up %s.", ndots, programs[client].title, f.what),
		},
		Pod: withNdots(ndots), Client: client, Name: f.name,
	}
}

func matrixCases() []testCase {
	// No server listens at an outside address, so a client that connects has nothing to connect to there.
	outside := []form{formExternal, formOutside, formOutsideDot, formLong}
	inside := []form{formService, formNamespace, formSvc, formFull, formFullDot, formOther, formHeadless, formMissing}
	var all []testCase
	for _, client := range everyClient {
		forms := inside
		if !client.Connects() {
			forms = slices.Concat(inside, outside)
		}
		for _, f := range forms {
			all = append(all, matrixCase(facts.DNSDefaultNdots, client, f))
		}
	}
	for _, f := range []form{formService, formNamespace, formMissing} {
		all = append(all, matrixCase(facts.DNSDefaultNdots, resolver.BusyBox128, f))
	}
	// wget searches as glibc does, and BIND's tools share their search; dig alone has none.
	for _, ndots := range []int{2, 1, 0} {
		for _, client := range []resolver.Client{resolver.Glibc, resolver.Musl, resolver.Go, resolver.BusyBox, resolver.Nslookup} {
			for _, f := range []form{formService, formNamespace, formSvc, formFull, formFullDot, formOutside} {
				all = append(all, matrixCase(ndots, client, f))
			}
		}
	}
	return all
}

const timedLookups = 300

// latencyCases are for the clients that take many names in one process.
func latencyCases() []testCase {
	var all []testCase
	add := func(ndots int, forms ...form) {
		for _, client := range []resolver.Client{resolver.Glibc, resolver.Musl, resolver.Go, resolver.DigSearch} {
			for _, f := range forms {
				c := matrixCase(ndots, client, f)
				c.ID = facts.DNSCell{Latency: true, Ndots: ndots, Client: string(client), Form: f.id}.ID()
				c.Summary = fmt.Sprintf("With ndots:%d, how long %s takes to look up %s.", ndots, programs[client].title, f.what)
				c.Labels, c.Repeat = []string{cases.LabelSlow, cases.LabelTimed}, timedLookups
				all = append(all, c)
			}
		}
	}
	add(facts.DNSDefaultNdots, formService, formFull, formFullDot, formOutside, formOutsideDot)
	add(2, formFull, formOutside)
	return all
}
