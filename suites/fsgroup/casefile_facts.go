package fsgroup

import (
	"strconv"
	"strings"
	"syscall"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/input/casefile"
	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/rules/ownership"
)

const (
	countForm  = `[1-9]\d* x [a-z]+ (0|[1-9]\d*):(0|[1-9]\d*)( [0-7]{4})?`
	entryWords = "owner, group and four octal digits, such as 0:2000 0660"
	errorWords = "the system's text for another error, such as Operation not permitted"
)

// checkFact refuses a value that no run could observe, so that a slip does not cost a cluster.
func checkFact(at document.Place, key, value string) error {
	_, name := facts.SplitKey(key)
	_, entry, valid := facts.ReadEntry(strings.TrimPrefix(name, facts.VolumeOutside), value)
	words := either(entry.Kind == ownership.Symlink, "a link's owner and group, such as 0:2000", entryWords)
	switch {
	case name == facts.VolumeStart:
		return document.OneOf(at, value, facts.PodStarted, facts.PodBlocked, facts.PodNotMapped)
	case name == facts.VolumePatch:
		return document.OneOf(at, value, facts.PatchAccepted, facts.PatchRefused)
	case strings.HasPrefix(name, facts.VolumeEvent):
		return document.OneOf(at, value, facts.EventPresent, facts.EventAbsent)
	case name == facts.VolumeFiller:
		return casefile.Form(at, value, countForm+`(, `+countForm+`)*`, "counts between commas, such as 50 x dir 0:2000 2775, 50000 x file 0:2000 0664")
	case strings.HasPrefix(name, facts.VolumeRead), strings.HasPrefix(name, facts.VolumeWrite):
		valid, words = value == string(facts.Allowed) || isRefusal(value), "allowed, denied, or "+errorWords
	case name == facts.VolumeNewFile:
		valid, words = valid || isRefusal(value), entryWords+"; or denied; or "+errorWords
	case name == facts.VolumeGroups:
		valid, words = isRising(value), "rising numbers between spaces, such as 1001 2000"
	case name == facts.VolumeChange:
		valid = facts.ReadChange(value) != nil
		words = `"root: X" or "root: X; contents: X", where X is untouched, lost, or some of these in this order: ` + (facts.Lost - 1).String()
	}
	if !valid {
		return at.Errorf("cannot be %.60q; write %s", value, words)
	}
	return nil
}

// isRefusal knows facts.Denied, and the texts of the errors that are not reported as that.
func isRefusal(text string) bool {
	const lastErrno = 133
	for errno := syscall.Errno(1); errno <= lastErrno; errno++ {
		// Go starts in lower case what C starts in upper.
		if inGo := errno.Error(); text == strings.ToUpper(inGo[:1])+inGo[1:] {
			return errno != syscall.EACCES && errno != syscall.EROFS
		}
	}
	return text == string(facts.Denied)
}

func isRising(numbers string) bool {
	previous := -1
	for word := range strings.SplitSeq(numbers, " ") {
		id, err := strconv.Atoi(word)
		if err != nil || id <= previous || strconv.Itoa(id) != word {
			return false
		}
		previous = id
	}
	return true
}
