package dns

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/rules/resolver"
)

// observer makes lookups with one command in one pod. It knows nothing of what is expected.
type observer struct {
	*setUp
	pod     *corev1.Pod
	client  resolver.Client
	command []string
	// trace is nil where only answers can be seen.
	trace *trace
	// stalls makes a lookup's wait one of its facts.
	stalls bool
}

// run is one run of a client.
type run struct {
	output   string
	exitCode int
	took     time.Duration
	queries  facts.DNSTrace
	overTCP  int
	// waited is in whole seconds, or tooBusy.
	waited int
}

const (
	tooBusy = -1
	// A client that takes this long for a mark may be late by enough to seem to have waited one more second.
	longestMark = 300 * time.Millisecond
	// uptimeTick is by how much a run can seem shorter than it was.
	uptimeTick = 20 * time.Millisecond
)

// A server's log can show two queries in the wrong order, or one after the next mark. So every lookup is made twice,
// and again while no two of its traces agree.
const maxRuns = 6

// observe returns the runs of each name, the last of which holds the agreed trace.
func (o observer) observe(ctx context.Context, names []string) (map[string][]run, error) {
	runs := map[string][]run{}
	unsettled := slices.Compact(slices.Sorted(slices.Values(names)))
	for batch := slices.Concat(unsettled, unsettled); len(batch) > 0; batch = unsettled {
		made, err := o.lookUp(ctx, batch)
		if err != nil {
			return nil, err
		}
		for i, name := range batch {
			runs[name] = append(runs[name], made[i])
		}
		unsettled = slices.DeleteFunc(unsettled, func(name string) bool { return agreed(runs[name]) || len(runs[name]) == maxRuns })
	}
	return runs, nil
}

// agreed reports whether the last run's queries and wait are those of an earlier run.
func agreed(runs []run) bool {
	last := runs[len(runs)-1]
	return last.waited != tooBusy && slices.ContainsFunc(runs[:len(runs)-1], func(r run) bool { return slices.Equal(r.queries, last.queries) && r.waited == last.waited })
}

// lookUp makes one run for each name, in a single exec. Where there is a trace or a stall, it asks for a mark before and after each.
func (o observer) lookUp(ctx context.Context, names []string) ([]run, error) {
	asked, marked := names, o.trace != nil || o.stalls
	if marked {
		asked = []string{o.newMark()}
		for _, name := range names {
			asked = append(asked, name, o.newMark())
		}
	}
	targets := lists.Map(asked, func(name string) string { return target(o.client, name) })
	output, err := o.run(ctx, cluster.Command{Args: fixtures.Script("dns-lookups", o.command...), Stdin: strings.NewReader(lines(targets...) + "\n")})
	if err != nil {
		return nil, err
	}
	all, err := parseRuns(output, len(asked))
	if err != nil || !marked {
		return all, err
	}
	var runs []run
	for i := 1; i < len(asked); i += 2 {
		r := all[i]
		switch {
		case !o.stalls:
			queries, err := o.trace.await(ctx, asked[i+1])
			if err != nil {
				return nil, fmt.Errorf("wait for the pod's queries to show in the DNS server's log: %w; the client said: %s", err, strings.TrimSpace(all[i+1].output))
			}
			r.queries = o.traceOf(o.client, queries)
			r.overTCP = len(slices.DeleteFunc(slices.Clone(queries), func(q query) bool { return !q.overTCP }))
		case max(all[i-1].took, all[i+1].took) > longestMark:
			r.waited = tooBusy
		default:
			r.waited = int((r.took + uptimeTick).Seconds())
		}
		runs = append(runs, r)
	}
	return runs, nil
}

// run runs the command in the client's container.
func (o observer) run(ctx context.Context, command cluster.Command) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, o.timeout())
	defer cancel()
	command.Container = container(programs[o.client].role)
	return o.cluster.Run(ctx, o.pod, command)
}

var exitLine = regexp.MustCompile(`(?s)(.*?)\npodproof-exit (\d+) (\d+\.\d+) (\d+\.\d+)\n`)

// The shell's exit codes for a command that it cannot run.
const exitCannotRun, exitNoSuchCommand = 126, 127

func parseRuns(output string, want int) ([]run, error) {
	var runs []run
	for _, match := range exitLine.FindAllStringSubmatch(output, -1) {
		code, err := strconv.Atoi(match[2])
		if err != nil || code == exitCannotRun || code == exitNoSuchCommand {
			return nil, fmt.Errorf("the image cannot run the client: %s", strings.TrimSpace(match[1]))
		}
		// The pattern admits only numbers.
		start, _ := time.ParseDuration(match[3] + "s")
		end, _ := time.ParseDuration(match[4] + "s")
		runs = append(runs, run{output: match[1], exitCode: code, took: end - start})
	}
	if len(runs) != want {
		return nil, fmt.Errorf("%d of %d lookups reported an exit code", len(runs), want)
	}
	return runs, nil
}

var pagePattern = regexp.MustCompile(pagePrefix + `\S+`)

// describe gives how the runs of one name ended, and the queries that they agree on.
func (o observer) describe(runs []run) (result facts.DNSResult, queries facts.DNSTrace, err error) {
	for _, r := range runs {
		result.Answers = append(result.Answers, o.answer(programs[o.client].addresses(r.output)))
		result.ExitCodes = append(result.ExitCodes, r.exitCode)
		if o.client.Connects() {
			result.Pages = append(result.Pages, o.abstract(pagePattern.FindString(r.output)))
		}
	}
	if o.stalls && !agreed(runs) {
		return result, nil, fmt.Errorf("the node is too busy to time the lookup: no two of %d runs agree", len(runs))
	} else if !agreed(runs) {
		return result, nil, fmt.Errorf("no two of %d runs sent the same queries", len(runs))
	}
	queries = runs[len(runs)-1].queries
	if at := slices.IndexFunc(queries, func(q facts.DNSQuery) bool { return q.Reply == "" }); at >= 0 {
		return result, nil, fmt.Errorf("the DNS server itself failed on the query for %s, so its log has no reply", queries[at].Name)
	}
	return result, queries, nil
}

func (o observer) version(ctx context.Context) (*version.Version, error) {
	p := programs[o.client]
	output, err := o.cluster.Exec(ctx, o.pod, cluster.Command{Container: container(p.role), Args: p.version})
	if err != nil {
		return nil, err
	}
	printed, err := p.versionIn(output.Stdout + output.Stderr)
	if err != nil {
		return nil, err
	}
	return version.ParseGeneric(printed)
}
