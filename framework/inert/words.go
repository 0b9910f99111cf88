package inert

import (
	"fmt"
	"strings"
)

// Count is a number with its noun, as in "1 pod" and "2 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Wrap passes a text through Line, and breaks it between words.
func Wrap(text string, width int) []string {
	lines := []string{""}
	for word := range strings.FieldsSeq(Line(text)) {
		if last := &lines[len(lines)-1]; *last == "" || len(*last)+1+len(word) <= width {
			*last = strings.TrimPrefix(*last+" "+word, " ")
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
