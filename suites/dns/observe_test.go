package dns

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/rules/resolver"
	"github.com/podproof/podproof/internal/fakecommand"
)

func TestTraceSplitsALogByPodAndMark(t *testing.T) {
	log := newTrace()
	log.follow(strings.NewReader(`CoreDNS-1.14.7
[INFO] 10.244.0.5:4001 - 1 "A IN m1.podproof-mark.cluster.local. udp 48 false 512" NXDOMAIN qr,aa,rd 141 0.0001s
[INFO] 10.244.0.5:4002 - 2 "AAAA IN web.a. udp 23 false 512" NXDOMAIN qr,aa,rd 98 0.0001s
[INFO] 10.244.0.5:4001 - 3 "AAAA IN m1.podproof-mark.cluster.local. udp 48 false 512" NXDOMAIN qr,aa,rd 141 0.0001s
[INFO] 10.244.0.6:4002 - 4 "A IN neighbour. udp 23 false 512" NXDOMAIN qr,aa,rd 98 0.0001s
[INFO] 10.244.0.5:4002 - 5 "A IN web.b. udp 23 false 512" SERVFAIL qr,rd 23 0.0001s
[INFO] 10.244.0.5:4002 - 5 "A IN web.b. udp 23 false 512" SERVFAIL qr,rd 23 0.0001s
[INFO] 10.244.0.5:4003 - 6 "A IN target.test. udp 23 false 512" NOERROR qr,aa,rd 98 0.0001s
[INFO] 10.244.0.5:4003 - 6 "A IN web.a. udp 23 false 512" NOERROR qr,aa,rd 98 0.0001s
[INFO] 10.244.0.5:4004 - 7 "A IN m2.podproof-mark.cluster.local. udp 48 false 512" NXDOMAIN qr,aa,rd 141 0.0001s
`))
	queries, seen, err := log.upTo("m2.podproof-mark.cluster.local.")
	if !seen || err != nil {
		t.Fatalf("seen %t, %v", seen, err)
	}
	for client, want := range map[resolver.Client]string{
		resolver.Glibc:   "A web.b SERVFAIL\nA web.a NOERROR\nAAAA web.a NXDOMAIN",
		resolver.BusyBox: "A web.a NOERROR\nA web.b SERVFAIL\nAAAA web.a NXDOMAIN",
	} {
		if got := testLayout(true).traceOf(client, queries).Facts(); got[facts.DNSQueries] != want || got[facts.DNSQueryCount] != "3" {
			t.Errorf("%s: %q", client, got)
		}
	}
	if _, _, err := log.upTo("m3.podproof-mark.cluster.local."); err == nil {
		t.Error("waiting for a mark in a log that has ended is no error")
	}
}

// The three lines are how CoreDNS 1.8, 1.12 and 1.14.7 log a forward that fails.
func TestACodeThatWasNotOnTheWireIsNeverAFact(t *testing.T) {
	for _, logged := range []string{"NOERROR", "-", "SERVFAIL"} {
		o := observer{setUp: &setUp{layout: *testLayout(true)}, client: resolver.Glibc, trace: newTrace()}
		o.trace.follow(strings.NewReader(`[INFO] 10.244.0.5:4002 - 5 "A IN web.b. udp 23 false 512" ` + logged + ` - 0 0.0001s
[INFO] 10.244.0.5:4004 - 7 "A IN m1.podproof-mark.cluster.local. udp 48 false 512" NXDOMAIN qr,aa,rd 141 0.0001s
`))
		inLog, _, _ := o.trace.upTo("m1.podproof-mark.cluster.local.")
		queries := o.traceOf(o.client, inLog)
		if _, got, err := o.describe([]run{{queries: queries}, {queries: queries}}); err == nil || !strings.Contains(err.Error(), "web.b") {
			t.Errorf("%s: got %q, %v", logged, got, err)
		}
	}
}

func TestAWgetOfAnotherLibcIsNotJudged(t *testing.T) {
	for marker, want := range map[string]string{"GLIBC_2.38": "1.37.0", "musl": ""} {
		bin := fakecommand.OnPath(t, map[string]string{"wget": "echo BusyBox v1.37.0 # " + marker})
		t.Setenv("PATH", bin+":/usr/bin:/bin")
		p := programs[resolver.HTTP]
		output, err := exec.CommandContext(t.Context(), p.version[0], p.version[1:]...).CombinedOutput()
		if err != nil {
			t.Fatal(err)
		}
		got, err := p.versionIn(string(output))
		if _, notRun := errors.AsType[cluster.UnavailableError](err); got != want || notRun != (want == "") {
			t.Errorf("%s: got %q, %v", marker, got, err)
		}
	}
}

func TestAddressesLeaveOutTheServer(t *testing.T) {
	const header = "Server:\t\t10.96.0.10\nAddress:\t10.96.0.10#53\n\n"
	for _, test := range []struct {
		client       resolver.Client
		output, want string
	}{
		{resolver.Glibc, "10.96.1.1       STREAM web\n10.96.1.1       DGRAM  \n", "10.96.1.1"},
		{resolver.Go, "lookup web on 10.96.0.10:53: no such host\n", ""},
		{resolver.HTTP, "Connecting to web:8080 (10.96.1.1:8080)\nwriting to stdout\n", "10.96.1.1"},
		{resolver.BusyBox, header + "** server can't find web.a: NXDOMAIN\n\nName:\tweb.b\nAddress: 10.96.1.1\n", "10.96.1.1"},
		{resolver.BusyBox128, "Server:    10.96.0.10\nAddress 1: 10.96.0.10\n\nName:      web\nAddress 1: 10.96.1.1 web.b\n", "10.96.1.1"},
		{resolver.BusyBox128, "Server:    10.96.0.10\nAddress 1: 10.96.0.10\n\nnslookup: can't resolve 'web'\n", ""},
		{resolver.Nslookup, header + "Name:\tweb\nAddress: 10.96.1.1\n;; Got recursion not available from 10.96.0.10\n", "10.96.1.1"},
		{resolver.Host, "web is an alias for out.\nout has address 192.0.2.80\n", "192.0.2.80"},
		{resolver.Dig, "out.\n192.0.2.80\n", "192.0.2.80"},
	} {
		if got := programs[test.client].addresses(test.output); !slices.Equal(got, strings.Fields(test.want)) {
			t.Errorf("%s: got %q from %q", test.client, got, test.output)
		}
	}
}

func TestParseRuns(t *testing.T) {
	runs, err := parseRuns("10.0.0.1\n\npodproof-exit 0 7.00 7.01\n\npodproof-exit 2 7.01 12.01\n", 2)
	if err != nil || runs[0].output != "10.0.0.1\n" || runs[1].output != "" || runs[1].exitCode != 2 {
		t.Errorf("got %v, %v", runs, err)
	}
	for _, broken := range []string{"sh: dig: not found\n\npodproof-exit 127 7.00 7.00\n", "cut short"} {
		if _, err := parseRuns(broken, 1); err == nil {
			t.Errorf("%q is no error", broken)
		}
	}
}

func TestRepeatsSettleTheTraceButNeverHideAnAnswer(t *testing.T) {
	o := observer{setUp: &setUp{layout: *testLayout(true)}, client: resolver.Glibc, trace: newTrace()}
	first, second := facts.DNSQuery{Type: "A", Name: "a", Reply: "NXDOMAIN"}, facts.DNSQuery{Type: "A", Name: "b", Reply: "NOERROR"}
	runs := []run{{exitCode: 2, queries: facts.DNSTrace{second, first}}, {queries: facts.DNSTrace{first, second}}}
	if _, queries, err := o.describe(runs); err == nil {
		t.Errorf("two traces that differ gave %v", queries)
	}
	result, queries, err := o.describe(append(runs, runs[1]))
	if err != nil || queries.Facts()[facts.DNSQueries] != "A a NXDOMAIN\nA b NOERROR" || result.ExitCode() != "2, then 0" {
		t.Errorf("got %v, %v, %v", result, queries, err)
	}
}

func TestAServerHasAllItsFiles(t *testing.T) {
	for _, corefile := range []string{"cluster.Corefile", "own.Corefile"} {
		for name, content := range serverFiles(corefile) {
			if content == "" {
				t.Errorf("%s: %s is empty", corefile, name)
			}
		}
	}
}

func TestSummarize(t *testing.T) {
	count, median, p95, err := summarize("9000\n" + strings.Repeat("500\n", 18) + "2000\n")
	if count != 20 || median != 0.5 || p95 != 2 || err != nil {
		t.Errorf("got %d, %v, %v, %v", count, median, p95, err)
	}
	if _, _, _, err := summarize(""); err == nil {
		t.Error("no samples gave figures")
	}
}
