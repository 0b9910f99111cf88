package dns

import (
	"bufio"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/timeouts"
)

// query is one line of a server's log.
type query struct {
	// The reply is empty if the log saw none.
	facts.DNSQuery
	// exchange is the client's port and the message's id.
	exchange string
	overTCP  bool
}

// logLine is the default format of CoreDNS's log plugin. It ends in the reply's code, flags and size.
var logLine = regexp.MustCompile(`(\S+):(\d+ - \d+) "(\S+) IN (\S*)\. (udp|tcp) [^"]*" (\S+) \S+ (\d+)`)

// markLabel is in the names that a pod asks between two lookups, to tell their queries apart.
const markLabel = ".podproof-mark."

// trace is a server's log, split by client address and cut at the marks. It is safe for concurrent use.
type trace struct {
	mutex sync.Mutex
	// pending holds each address's queries since its last mark, and before those that came before a mark.
	pending, before map[string][]query
	ended           error
}

func newTrace() *trace { return &trace{pending: map[string][]query{}, before: map[string][]query{}} }

// follow reads the log until it ends.
func (t *trace) follow(log io.Reader) {
	scanner := bufio.NewScanner(log)
	for scanner.Scan() {
		fields := logLine.FindStringSubmatch(scanner.Text())
		if fields == nil {
			continue
		}
		q := query{facts.DNSQuery{Type: fields[3], Name: fields[4]}, fields[2], fields[5] == "tcp"}
		// When a plugin fails, the server writes the reply after the log has had its turn. The logged code is then
		// NOERROR, "-" or SERVFAIL, by CoreDNS's version, and is not what was sent.
		if fields[7] != "0" {
			q.Reply = fields[6]
		}
		t.add(fields[1], q)
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.ended = errors.Join(errors.New("the DNS server's log ended"), scanner.Err())
}

func (t *trace) add(address string, q query) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if strings.Contains(q.Name, markLabel) {
		// A client asks for a mark once for each record type.
		if _, seen := t.before[q.Name]; !seen {
			t.before[q.Name] = t.pending[address]
			delete(t.pending, address)
		}
		return
	}
	// CoreDNS logs its own lookup of a CNAME's target as if the client had sent it, within the client's exchange.
	earlier := slices.DeleteFunc(t.pending[address], func(inner query) bool {
		return inner.exchange == q.exchange && inner.Type == q.Type && inner.Name != q.Name
	})
	t.pending[address] = append(earlier, q)
}

// upTo returns the queries that the mark's sender sent since its previous mark, and whether the mark has been logged.
func (t *trace) upTo(mark string) ([]query, bool, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if queries, seen := t.before[strings.TrimSuffix(mark, ".")]; seen {
		return queries, true, nil
	}
	return nil, false, t.ended
}

// await is upTo for a mark that has been sent.
func (t *trace) await(ctx context.Context, mark string) (queries []query, err error) {
	err = cluster.Poll(ctx, timeouts.LogLine, func(context.Context) (seen bool, err error) {
		queries, seen, err = t.upTo(mark)
		return seen, err
	})
	return queries, err
}
