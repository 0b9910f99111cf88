package dns

import (
	"strings"
	"testing"
)

func FuzzClientOutput(f *testing.F) {
	for _, seed := range []string{
		"", "10.96.0.7 STREAM nginx\n\npodproof-exit 0 7.00 7.01\n", "Server: 10.96.0.10\nName: a\nAddress: 10.96.0.7\n\npodproof-exit 1 7.00 7.01\n",
		"a has address ::1\npodproof-exit 0 7.00 7.01\n", "sh: dig: not found\npodproof-exit 127 7.00 7.01\n", "\npodproof-exit 99999999999999999999 7.00 7.01\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		runs, err := parseRuns(text, 1)
		if err != nil {
			return
		}
		for client, program := range programs {
			for _, address := range program.addresses(runs[0].output) {
				if !strings.Contains(text, address) {
					t.Errorf("%s is said to have printed %q", client, address)
				}
			}
		}
	})
}

func FuzzServerLog(f *testing.F) {
	const query, mark = `[INFO] 10.244.0.5:41 - 7 "A IN nginx. udp 23 false 512" NXDOMAIN qr 98 0.1s` + "\n", "1" + markLabel + "test"
	for _, seed := range []string{"", query, query + query + strings.Replace(query, "nginx", mark, 1), query[:40]} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, log string) {
		trace := newTrace()
		trace.follow(strings.NewReader(log))
		queries, seen, err := trace.upTo(mark)
		if seen == (err != nil) || seen && !strings.Contains(log, mark) || len(queries) > strings.Count(log, "\n") {
			t.Errorf("seen %t, %v, %v", seen, queries, err)
		}
	})
}
