package resolver

import (
	"reflect"
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", "search a b\nnameserver 10.0.0.10\noptions ndots:5 rotate\n", "search a\r\nsearch\tb\n# c\noptions ndots:99\nnameserver"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		conf := Parse(text)
		lines := []string{conf.searchLine(), "options " + strings.Join(conf.Options, " ")}
		for _, server := range conf.Nameservers {
			lines = append(lines, "nameserver "+server)
		}
		if again := Parse(strings.Join(lines, "\n")); !reflect.DeepEqual(again, conf) || conf.Ndots() > maxNdots {
			t.Errorf("%+v reads back as %+v, with ndots %d", conf, again, conf.Ndots())
		}
	})
}
