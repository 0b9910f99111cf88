package report

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/podproof/podproof/framework/results"
)

var (
	// entryFact is the name of a fact about one entry of a volume, with the step that it belongs to.
	entryFact = regexp.MustCompile(`^(?:([^:]+): )?(?:(root)|(dir|file|link) (.+)|(new file))$`)
	// entryValue is "0:2000 2775". A link has no mode.
	entryValue = regexp.MustCompile(`^(\d+):(\d+)(?: ([0-7]{4}))?$`)
)

// listing shows a volume as `ls -ln` would, without the columns that no case records. Its lines are harmless.
func listing(facts results.Facts) []string {
	type entry struct{ step, kind, name, value string }
	var entries []entry
	for _, fact := range slices.Sorted(maps.Keys(facts)) {
		match := entryFact.FindStringSubmatch(fact)
		switch {
		case match == nil:
		case match[2] != "":
			entries = append(entries, entry{match[1], "dir", ".", facts[fact]})
		case match[5] != "":
			entries = append(entries, entry{match[1], "new", "(a file that the pod creates)", facts[fact]})
		case entryValue.MatchString(facts[fact]):
			entries = append(entries, entry{match[1], match[3], match[4], facts[fact]})
		}
	}
	last := func(e entry) string { return strconv.FormatBool(e.kind == "new") }
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.step, b.step), cmp.Compare(last(a), last(b)), cmp.Compare(a.name, b.name))
	})
	var lines []string
	for i, e := range entries {
		if e.step != "" && (i == 0 || entries[i-1].step != e.step) {
			lines = append(lines, harmless(e.step)+":")
		}
		line := e.name + ": " + e.value
		if owner := entryValue.FindStringSubmatch(e.value); owner != nil {
			line = fmt.Sprintf("%s %4s %4s %s", modeText(e.kind, cmp.Or(owner[3], "0777")), owner[1], owner[2], e.name)
		}
		lines = append(lines, harmless(line))
	}
	return lines
}

// modeText spells four octal digits as ls does.
func modeText(kind, octal string) string {
	text := []byte("-rwxrwxrwx")
	switch kind {
	case "dir":
		text[0] = 'd'
	case "link":
		text[0] = 'l'
	}
	for who := range 3 {
		for bit := range 3 {
			if (octal[1+who]-'0')&(4>>bit) == 0 {
				text[1+3*who+bit] = '-'
			}
		}
		if (octal[0]-'0')&(4>>who) != 0 {
			letters := "sst"
			if text[3+3*who] == '-' {
				letters = "SST"
			}
			text[3+3*who] = letters[who]
		}
	}
	return string(text)
}
