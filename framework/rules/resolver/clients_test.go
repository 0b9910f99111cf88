package resolver

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
)

func testWorld() World {
	return World{
		Addresses: map[string][]string{"web.ns.svc.d": {"10.0.0.1"}, "out.test": {"192.0.2.1"}, "ns.svc.d": nil},
		Aliases:   map[string]string{"alias.ns.svc.d": "out.test"},
		Wildcards: map[string][]string{"wild": {"192.0.2.9"}},
		Zones:     map[string]Reply{"empty": NoData, "broken": ServFail},
	}
}

func TestPredict(t *testing.T) {
	pod := []string{"ns.svc.d", "svc.d", "d"}
	empty, broken := []string{"empty", "ns.svc.d"}, []string{"broken", "ns.svc.d"}
	ninth := strings.Fields("a b c e f g h i ns.svc.d")
	// With "search ", "ns.svc.d" and a space, a line of 254 bytes.
	padded := []string{"ns.svc.d", strings.Repeat("x", 238)}
	for _, test := range []struct {
		client Client
		name   string
		search []string
		ndots  int
		// asked is the names of the A queries.
		asked   string
		queries int
		answer  string
		exit    int
		rule    string
	}{
		{Glibc, "web", pod, 5, "web.ns.svc.d", 2, "10.0.0.1", 0, "suffixes-first"},
		{Glibc, "web.ns", pod, 5, "web.ns.ns.svc.d web.ns.svc.d", 4, "10.0.0.1", 0, "suffixes-first"},
		{Glibc, "out.test", pod, 5, "out.test.ns.svc.d out.test.svc.d out.test.d out.test", 8, "192.0.2.1", 0, "suffixes-first"},
		{Glibc, "out.test.", pod, 5, "out.test", 2, "192.0.2.1", 0, "trailing-dot"},
		{Glibc, "web.", pod, 5, "web", 2, "", 2, "trailing-dot"},
		{Glibc, "web.ns", pod, 1, "web.ns web.ns.ns.svc.d web.ns.svc.d", 6, "10.0.0.1", 0, "bare-then-suffixes"},
		{Glibc, "web", empty, 5, "web.empty web.ns.svc.d", 4, "10.0.0.1", 0, "search-goes-on"},
		{Go, "web", broken, 5, "web.broken web.ns.svc.d", 4, "10.0.0.1", 0, "search-goes-on"},
		{Go, "web", pod, 0, "web web.ns.svc.d", 4, "10.0.0.1", 0, "bare-then-suffixes"},
		{HTTP, "no", pod, 5, "no.ns.svc.d no.svc.d no.d no", 8, "", 1, "suffixes-first"},
		{Musl, "web.ns", pod, 2, "web.ns.ns.svc.d web.ns.svc.d", 4, "10.0.0.1", 0, "suffixes-first"},
		{Musl, "web.ns", pod, 1, "web.ns", 2, "", 2, "musl-bare-only"},
		{Musl, "ns", pod, 5, "ns.ns.svc.d ns.svc.d", 4, "", 2, "search-stops"},
		{Musl, "web", broken, 5, "web.broken", 2, "", 2, "search-stops"},
		{Musl, "web", padded, 5, "web.ns.svc.d", 2, "10.0.0.1", 0, "suffixes-first"},
		{Musl, "web", []string{padded[0], padded[1] + "x"}, 5, "web", 2, "", 2, "musl-long-line"},
		{BusyBox, "web", pod, 0, "web.ns.svc.d web.svc.d web.d", 6, "10.0.0.1", 1, "busybox-all-suffixes"},
		{BusyBox, "web", empty, 5, "web.empty web.ns.svc.d", 4, "10.0.0.1", 0, "busybox-all-suffixes"},
		{BusyBox, "web.ns", pod, 5, "web.ns", 2, "", 1, "busybox-bare-only"},
		{BusyBox, "web.ns.svc.d", pod, 5, "web.ns.svc.d", 2, "10.0.0.1", 0, "busybox-bare-only"},
		{BusyBox128, "web.ns", pod, 5, "", 0, "10.0.0.1", 0, "busybox-libc"},
		{Nslookup, "web.ns", pod, 5, "web.ns.ns.svc.d web.ns.svc.d", 3, "10.0.0.1", 0, "suffixes-first"},
		{Nslookup, "web.ns", pod, 1, "web.ns", 1, "", 1, "bind-bare-only"},
		{Nslookup, "web", empty, 5, "web.empty", 2, "", 0, "search-stops"},
		{Nslookup, "web", ninth, 5, "web.a web.b web.c web.e web.f web.g web.h web.i web", 9, "", 1, "bind-eight-suffixes"},
		{Host, "alias", pod, 5, "alias.ns.svc.d", 4, "192.0.2.1", 0, "suffixes-first"},
		{Host, "web", broken, 5, "web.broken", 1, "", 1, "search-stops"},
		{CAres, "web", empty, 5, "web.empty web.ns.svc.d", 4, "10.0.0.1", 0, "search-goes-on"},
		{CAres, "web", broken, 5, "web.broken", 2, "", 0, "search-stops"},
		{Nginx, "web.ns", pod, 5, "web.ns", 2, "", 1, "nginx-no-search"},
		{Glibc, "out.test", []string{"wild"}, 5, "out.test.wild", 2, "192.0.2.9", 0, "wildcard-captures"},
		{Dig, "web", pod, 5, "web", 1, "", 0, "dig-no-search"},
		{DigSearch, "web", pod, 5, "web.ns.svc.d", 1, "10.0.0.1", 0, "suffixes-first"},
	} {
		t.Run(fmt.Sprintf("%s %s %s", test.client, test.name, test.rule), func(t *testing.T) {
			conf := Conf{Search: test.search, Options: []string{fmt.Sprint("ndots:", test.ndots)}}
			got, err := Predict(Lookup{Client: test.client, Name: test.name, Conf: conf}, testWorld())
			if err != nil {
				t.Fatal(err)
			}
			var asked []string
			for _, query := range got.Queries {
				if query.Type == "A" {
					asked = append(asked, query.Name)
				}
			}
			if strings.Join(asked, " ") != test.asked || len(got.Queries) != test.queries ||
				strings.Join(got.Addresses, " ") != test.answer || got.ExitCode != test.exit || got.Rule.Name != test.rule {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestHostFollowsUpOnTheCanonicalName(t *testing.T) {
	all := []Query{{"A", "alias.ns.svc.d", Answer}, {"AAAA", "out.test", NoData}, {"MX", "out.test", NoData}, {"HTTPS", "out.test", NoData}}
	for bind, count := range map[string]int{"9.18.49": 3, "9.20.6": 3, "9.20.7": 4, "9.21.5": 3, "9.21.6": 4, "9.22.0": 4} {
		got, err := Predict(Lookup{Client: Host, Version: version.MustParseGeneric(bind), Name: "alias.ns.svc.d."}, testWorld())
		if err != nil || !slices.Equal(got.Queries, all[:count]) {
			t.Errorf("BIND %s: got %v, %v", bind, got.Queries, err)
		}
	}
}

func TestBINDReadsANinthSuffixFrom9214(t *testing.T) {
	conf := Parse("search a b c e f g h i ns.svc.d")
	for bind, want := range map[string]string{"9.18.49": "", "9.20.27": "", "9.21.3": "", "9.21.4": "10.0.0.1", "9.22.0": "10.0.0.1"} {
		for _, client := range []Client{Nslookup, Host, DigSearch} {
			got, err := Predict(Lookup{Client: client, Version: version.MustParseGeneric(bind), Name: "web", Conf: conf}, testWorld())
			// The suite's case names this rule on either side.
			if err != nil || strings.Join(got.Addresses, " ") != want || got.Rule != bindEightSuffixes {
				t.Errorf("%s of BIND %s: got %+v, %v", client, bind, got, err)
			}
		}
	}
}

func TestBusyBoxReportsAFailureFrom131(t *testing.T) {
	for busyBox, want := range map[string]int{"1.30.1": 0, "1.31.0": 1} {
		got, err := Predict(Lookup{Client: BusyBox, Version: version.MustParseGeneric(busyBox), Name: "no.test"}, testWorld())
		if err != nil || got.ExitCode != want {
			t.Errorf("BusyBox %s: got %+v, %v", busyBox, got, err)
		}
	}
}

func TestMuslWithoutIPv6(t *testing.T) {
	got, err := Predict(Lookup{Client: Musl, Name: "out.test", NoIPv6: true}, testWorld())
	if err != nil || !slices.Equal(got.Queries, []Query{{"A", "out.test", Answer}}) {
		t.Errorf("got %v, %v", got.Queries, err)
	}
}

func TestUnknownClient(t *testing.T) {
	if _, err := Predict(Lookup{Client: "curl", Name: "web"}, World{}); err == nil {
		t.Error("an unknown client got a prediction")
	}
}

func TestFaultyNameservers(t *testing.T) {
	const unknown = -1
	world := testWorld()
	world.Faults = map[string]Fault{"silent": Silent, "slow": Slow, "public": Public, "lossy": Lossy}
	for _, test := range []struct {
		client                 Client
		name, servers, options string
		resolves               bool
		seconds                float64
	}{
		{Glibc, "web.ns.svc.d.", "slow public", "", true, unknown},
		{Nslookup, "web.ns.svc.d.", "slow public", "", false, unknown},
		{Musl, "web.ns.svc.d.", "slow public", "", false, 0},
		{Go, "web.ns.svc.d.", "public sound", "", false, 0},
		{Glibc, "web.ns", "silent sound", "", true, 10},
		{Musl, "web.ns", "silent sound", "", true, 0},
		{BusyBox, "web.ns.svc.d.", "silent sound", "timeout:1", true, 5},
		{CAres, "web.ns.svc.d.", "silent sound", "", true, unknown},
		{Glibc, "web.ns", "lossy", "", true, 5},
		{Glibc, "web.ns", "lossy", "single-request-reopen", true, 0},
		{Musl, "web.ns.svc.d.", "lossy", "single-request-reopen", true, 2.5},
		{Musl, "web.ns.svc.d.", "lossy", "attempts:1", false, 5},
		{Go, "web.ns", "lossy", "", true, 0},
		{Glibc, "web.ns.svc.d.", "silent", "", false, 10},
		{Musl, "web.ns.svc.d.", "silent", "", false, 5},
	} {
		conf := Conf{Nameservers: strings.Fields(test.servers), Search: []string{"ns.svc.d", "svc.d"}, Options: strings.Fields("ndots:5 " + test.options)}
		got, err := Predict(Lookup{Client: test.client, Name: test.name, Conf: conf}, world)
		seconds := float64(unknown)
		if got.Wait != nil {
			seconds = got.Wait.Seconds()
		}
		if err != nil || (len(got.Addresses) > 0) != test.resolves || seconds != test.seconds {
			t.Errorf("%+v: %v after %v s, %v", test, got.Addresses, seconds, err)
		}
	}
	if _, err := Predict(Lookup{Client: Musl, Name: "web", Conf: Conf{Nameservers: []string{"sound", "public"}}}, world); err == nil {
		t.Error("a race between two servers has a prediction")
	}
}

func TestAnAnswerTooLargeForUDP(t *testing.T) {
	world := World{Addresses: map[string][]string{"large": make([]string, 100)}}
	for _, test := range []struct {
		client                      Client
		version                     string
		addresses, queries, overTCP int
	}{
		{Glibc, "2.41", 100, 12, 6},
		{Go, "1.26", 100, 3, 1},
		{Nslookup, "9.20.30", 100, 3, 2},
		{Musl, "1.2.4", 48, 3, 1},
		{Musl, "1.2.3", 32, 2, 0},
		{BusyBox, "1.37", 32, 2, 0},
	} {
		got, err := Predict(Lookup{Client: test.client, Version: version.MustParseGeneric(test.version), Name: "large."}, world)
		if err != nil || len(got.Addresses) != test.addresses || got.OverTCP != test.overTCP || len(got.Queries) != test.queries {
			t.Errorf("%+v: %d addresses, %d of %v over TCP, %v", test, len(got.Addresses), got.OverTCP, got.Queries, err)
		}
	}
}
