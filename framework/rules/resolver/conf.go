package resolver

import (
	"slices"
	"strconv"
	"strings"
)

// Conf is the content of a resolv.conf, or of a pod's dnsConfig.
type Conf struct {
	Nameservers []string
	Search      []string
	// Options are written as in the file, such as "ndots:2". Their order means nothing.
	Options []string
}

// Parse reads a resolv.conf. Nameservers and options add up; the last search line wins.
func Parse(text string) Conf {
	var conf Conf
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		switch fields[0] {
		case "nameserver":
			conf.Nameservers = append(conf.Nameservers, fields[1])
		case "search":
			conf.Search = fields[1:]
		case "options":
			conf.Options = append(conf.Options, fields[1:]...)
		}
	}
	return conf
}

const (
	defaultNdots = 1
	maxNdots     = 15
)

// Ndots is how many dots a name needs to be asked as it is first.
func (c Conf) Ndots() int { return min(c.number("ndots", defaultNdots), maxNdots) }

// number is the last value of an option, or else the usual one.
func (c Conf) number(name string, usual int) int {
	for _, option := range slices.Backward(c.Options) {
		if value, ok := strings.CutPrefix(option, name+":"); ok {
			if number, err := strconv.Atoi(value); err == nil {
				return number
			}
		}
	}
	return usual
}

func (c Conf) hasAny(options ...string) bool {
	return slices.ContainsFunc(options, func(option string) bool { return slices.Contains(c.Options, option) })
}

// MixesNameservers reports whether a later nameserver can answer the client although the first is up. musl asks all at
// once (src/network/res_msend.c), and rotate makes the others take turns. No client asks another after NXDOMAIN.
func (c Conf) MixesNameservers(client Client) bool {
	return client == Musl || c.hasAny("rotate")
}

// searchLine is the line as a container runtime writes it, without its newline.
func (c Conf) searchLine() string { return "search " + strings.Join(c.Search, " ") }
