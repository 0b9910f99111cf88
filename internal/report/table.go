// Package report renders results.json for people and for CI systems.
package report

import "github.com/podproof/podproof/framework/results"

// table is one section of a report, in no particular format. Its text is raw: each format escapes it.
type table struct {
	title  string
	header []string
	rows   [][]string
	// notes follow the rows, one sentence each.
	notes []string
	// verbatim is how many of the last columns hold facts or output, whose lines and spacing are kept.
	verbatim int
	// cases holds the case that a cell shows, by row and column, for formats in which a cell can open.
	cases map[[2]int]*results.Case
}

func (t table) empty() bool { return len(t.rows) == 0 && len(t.notes) == 0 }

func (t table) isVerbatim(column int) bool { return column >= len(t.header)-t.verbatim }

// ordered is a map that keeps the order in which its keys came.
type ordered[K comparable, V any] struct {
	keys   []K
	values map[K][]V
}

func (o *ordered[K, V]) add(key K, value V) {
	if o.values == nil {
		o.values = map[K][]V{}
	}
	if o.values[key] == nil {
		o.keys = append(o.keys, key)
	}
	o.values[key] = append(o.values[key], value)
}

func (o *ordered[K, V]) all(yield func(K, []V) bool) {
	for _, key := range o.keys {
		if !yield(key, o.values[key]) {
			return
		}
	}
}
