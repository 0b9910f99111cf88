package report

import (
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/results"
)

// query is one name that a client asked for, with each record type that got the same reply.
type query struct{ Name, Types, Reply string }

// queriesOf reads the fact "queries", which lists one record type after the other, each in the order of asking.
func queriesOf(c *results.Case) []query {
	type try struct {
		name, reply string
		repeat      int
	}
	var byType ordered[string, try]
	asked := map[[3]string]int{}
	for line := range strings.SplitSeq(c.Observed["queries"], "\n") {
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		if len(fields) != 3 {
			fields = []string{"", line, ""}
		}
		asked[[3]string(fields)]++
		byType.add(fields[0], try{fields[1], fields[2], asked[[3]string(fields)]})
	}
	// A try that only a later type has goes before the next one that it shares, or else last.
	var order []try
	types, before := map[try][]string{}, map[try][]try{}
	for recordType, tries := range byType.all {
		var fresh []try
		for _, t := range tries {
			if types[t] == nil {
				fresh = append(fresh, t)
			} else {
				before[t], fresh = append(before[t], fresh...), nil
			}
			types[t] = append(types[t], recordType)
		}
		order = append(order, fresh...)
	}
	var queries []query
	var add func([]try)
	add = func(tries []try) {
		for _, t := range tries {
			add(before[t])
			queries = append(queries, query{harmless(t.name), harmless(strings.Join(types[t], " ")), harmless(t.reply)})
		}
	}
	add(order)
	return queries
}

func lookupOutcome(c *results.Case) string {
	answer := c.Observed["answer"]
	if answer == "none" {
		answer = "no address"
	}
	outcome := answer + ", exit " + c.Observed["exit code"]
	switch count := c.Observed["query count"]; count {
	case "":
		return outcome
	case "1":
		return outcome + ", 1 query"
	default:
		return outcome + ", " + count + " queries"
	}
}

// lookup shows a command, the queries that the server got, and the outcome. Its lines are harmless.
func lookup(c *results.Case) []string {
	if _, looked := c.Observed["answer"]; !looked {
		return nil
	}
	var rows [][]string
	for _, q := range queriesOf(c) {
		rows = append(rows, []string{q.Name, q.Types, q.Reply})
	}
	return slices.Concat([]string{harmless("$ " + c.Details["command"])}, aligned(rows), []string{harmless("=> " + lookupOutcome(c))})
}

// resolvConf shows the file of a case that looks nothing up. Its lines are harmless.
func resolvConf(facts results.Facts) []string {
	if _, looked := facts["answer"]; looked || facts["nameservers"] == "" {
		return nil
	}
	words := func(fact string) string { return harmless(strings.ReplaceAll(facts[fact], "\n", " ")) }
	return []string{"$ cat /etc/resolv.conf", "search " + words("search"), "nameserver (" + words("nameservers") + ")", "options " + words("options")}
}
