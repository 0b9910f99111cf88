// Package dns shows which queries each resolver in a pod sends, what it answers, and what that costs.
package dns

import (
	"context"

	"github.com/podproof/podproof/framework/cases"
)

type suite struct{}

// New returns the DNS suite.
func New() cases.Suite { return suite{} }

func (suite) Name() string { return "dns" }

func (suite) Cases() []cases.Info { return nil }

func (suite) Run(context.Context, cases.Env, []string, func(cases.Outcome)) error { return nil }
