package main

import (
	"context"
	"strings"

	"github.com/podproof/podproof/framework/cases"
)

// renamed offers every Nth case of a suite under another name, so that one run can hold a case twice.
type renamed struct {
	suite cases.Suite
	name  string
	every int
}

func (r renamed) Name() string { return r.name }

func (r renamed) Cases() []cases.Info {
	var infos []cases.Info
	for i, info := range r.suite.Cases() {
		if i%r.every == 0 {
			info.ID = r.name + "/" + info.ID
			infos = append(infos, info)
		}
	}
	return infos
}

func (r renamed) Run(ctx context.Context, env cases.Env, ids []string, report func(cases.Outcome)) error {
	own := make([]string, len(ids))
	for i, id := range ids {
		own[i] = strings.TrimPrefix(id, r.name+"/")
	}
	return r.suite.Run(ctx, env, own, func(outcome cases.Outcome) {
		outcome.ID = r.name + "/" + outcome.ID
		report(outcome)
	})
}
