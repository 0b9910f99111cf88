package report

import "github.com/podproof/podproof/framework/results"

func dnsTables(*results.Run) []table { return nil }
