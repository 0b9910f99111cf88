package dns

import (
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/input/casefile"
	"github.com/podproof/podproof/framework/input/document"
)

const addressForm = `\d+(\.\d+){3}|[0-9a-f]*:[0-9a-f:.]+`

// checkFact refuses a value that no run could observe, so that a slip does not cost a cluster.
func checkFact(at document.Place, fact, value string) error {
	noneOrLines := func(line, words string) error {
		return casefile.Form(at, value, facts.DNSNone+`|(`+line+`)(\n(`+line+`))*`, facts.DNSNone+", or one on each line of: "+words)
	}
	switch {
	case fact == facts.DNSAnswer && !slices.IsSorted(strings.Split(value, "\n")), fact == facts.DNSOptions && !slices.IsSorted(strings.Fields(value)):
		return at.Errorf("cannot be %.60q; write its parts in alphabetical order, as they are observed", value)
	case fact == facts.DNSAnswer:
		return noneOrLines(`Service nginx in (NS|OTHER)|Service six|Service dual by IPv[46]|the pod behind nginx|`+allOfLarge+`|`+someOfLarge+`|`+addressForm,
			`"Service nginx in NS", "Service nginx in OTHER", "Service six", "Service dual by IPv4", "Service dual by IPv6", "the pod behind nginx", "`+allOfLarge+`", "`+someOfLarge+`", an address`)
	case fact == facts.DNSNameservers:
		return noneOrLines(`cluster DNS|the (suite's|silent|slow|public|lossy) server|node's nameserver [1-9]\d*|`+addressForm,
			`"cluster DNS", "the suite's server", "the silent server" and the like, "node's nameserver 1", an address`)
	case fact == facts.DNSSearch:
		return noneOrLines(`[\w.-]+`, "the suffixes")
	case fact == facts.DNSQueries:
		return noneOrLines(`[A-Z]+ \S* (NOERROR|NXDOMAIN|SERVFAIL|REFUSED|FORMERR|NOTIMP)`, "type, name and reply, such as A nginx.NS.svc.cluster.local NOERROR")
	case fact == facts.DNSOptions:
		return casefile.Form(at, value, `[\w-]+(:\d+)?( [\w-]+(:\d+)?)*`, facts.DNSNone+", or options between spaces, such as edns0 ndots:5")
	case fact == factWarning:
		return document.OneOf(at, value, facts.DNSNone, formingEvent)
	case fact == facts.DNSPage:
		return document.OneOf(at, value, facts.DNSNone, pagePrefix+ownNamespace, pagePrefix+otherNamespace)
	case fact == factAPI:
		return casefile.Form(at, value, `accepts the pod|refuses spec\.[\w.]+`, `"accepts the pod", or a field as in "refuses spec.dnsConfig.searches"`)
	case fact == facts.DNSExitCode:
		return casefile.Form(at, value, `[1-9]?\d|1\d\d|2[0-4]\d|25[0-5]`, "a number from 0 to 255")
	case fact == facts.DNSQueryCount, fact == factTimed, fact == factOverTCP, fact == factWaited:
		return casefile.Form(at, value, `0|[1-9]\d*`, "a whole number")
	}
	return nil
}
