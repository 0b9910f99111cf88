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
	var tries ordered[try, string]
	asked := map[string]int{}
	for line := range strings.SplitSeq(c.Observed["queries"], "\n") {
		if fields := strings.Fields(line); len(fields) == 3 {
			asked[line]++
			tries.add(try{fields[1], fields[2], asked[line]}, fields[0])
		} else if line != "" {
			tries.add(try{name: line}, "")
		}
	}
	var queries []query
	for t, types := range tries.all {
		queries = append(queries, query{harmless(t.name), harmless(strings.Join(types, " ")), harmless(t.reply)})
	}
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
