package resolver

import (
	"strings"
	"testing"
)

func TestWhichFamiliesAClientGives(t *testing.T) {
	world := World{Addresses: map[string][]string{"six.test": {"2001:db8::6"}, "dual.test": {"192.0.2.4", "2001:db8::4"}}}
	for _, c := range []struct {
		client          Client
		name, addresses string
	}{
		{Glibc, "six", "2001:db8::6"}, {Musl, "six", "2001:db8::6"}, {Nslookup, "six", "2001:db8::6"}, {HTTP, "six", "2001:db8::6"}, {DigSearch, "six", ""},
		{Go, "dual", "192.0.2.4 2001:db8::4"}, {Host, "dual", "192.0.2.4 2001:db8::4"}, {DigSearch, "dual", "192.0.2.4"},
	} {
		p, err := Predict(Lookup{Client: c.client, Name: c.name, Conf: Conf{Search: []string{"test"}}}, world)
		if got := strings.Join(p.Addresses, " "); err != nil || got != c.addresses || p.ExitCode != 0 {
			t.Errorf("%s on %s: got %q, exit code %d, %v; want %q", c.client, c.name, got, p.ExitCode, err, c.addresses)
		}
	}
	if p, _ := Predict(Lookup{Client: Musl, Name: "six.test.", NoIPv6: true}, world); len(p.Addresses) > 0 || p.ExitCode != 2 {
		t.Errorf("musl in a pod without IPv6: got %v", p)
	}
}
