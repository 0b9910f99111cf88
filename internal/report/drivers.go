package report

import (
	"cmp"
	"io"
	"slices"

	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/report/diagnosis"
	"github.com/podproof/podproof/internal/report/runs"
)

// Drivers sets the drivers under test side by side. It is empty unless there are several.
func (m *matrix) Drivers() section {
	s := section{Title: "The drivers", Header: []string{"driver", "class", "version", "fsGroupPolicy", "fsGroup", "cases", "hazards", "µs a file", "node"}}
	tested := filter(m.Versions, func(version *runs.Column) bool { return testsDriver(version.Joined) })
	if len(tested) < 2 {
		return s
	}
	for _, version := range tested {
		d, own := version.Joined.Driver, driversCases(version)
		costs := lists.Map(walkCosts([]*runs.Column{version}), walkCost.microseconds)
		emulated := slices.ContainsFunc(own, func(c *results.Case) bool { return c.Emulated })
		s.addRow(d.Name, cmp.Or(d.Class, "-"), cmp.Or(d.Version, notRecorded), cmp.Or(d.FSGroupPolicy, when(d.NotCSI, "not CSI"), "no CSIDriver"),
			string(effectOf(version)), tallyOf(own).String(), cmp.Or(list(", ", hazardIDs(version)...), "none"),
			cmp.Or(list("; ", costs...), "-"), list(", ", version.Joined.Environment.Kubernetes, when(emulated, "emulated")))
	}
	return s
}

func hazardIDs(version *runs.Column) []string {
	return lists.Map(diagnosis.Hazards(version.Joined), func(h results.Hazard) string { return h.ID })
}

// DriverTables writes the drivers side by side in Markdown, and below them each case.
func DriverTables(w io.Writer, all ...*results.Run) error {
	d, m := markdown{}, newMatrix(all)
	d.body(m.Drivers())
	d.body(m.everyCase())
	return d.writeTo(w)
}
