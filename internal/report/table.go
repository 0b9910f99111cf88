// Package report renders results.json for people and for CI systems.
package report

// table is one section of a report, in no particular format. Its text is raw: each format escapes it.
type table struct {
	title  string
	header []string
	rows   [][]string
	// notes follow the rows, one sentence each.
	notes []string
}
