// Package inert keeps text from a cluster or a file from acting on the terminal or the CI log that shows it.
package inert

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
)

var (
	// GitHub's runner obeys ::NAME ...:: at the start of a line.
	lineCommand = regexp.MustCompile(`(?m)^([\s\pZ]*:):([A-Za-z][\w-]*(?: .*)?::)`)
	// It obeys ##[ anywhere, as Azure Pipelines does ##vso[ and TeamCity ##teamcity[.
	inlineCommand = regexp.MustCompile(`(?i)##((?:vso|teamcity)?\[)`)
	// colour is those that podproof paints with.
	colour = regexp.MustCompile(`\\u001b(\[(?:0|1|3[1-3])m)`)
	// unquote undoes the two escapes that only a quoted string needs.
	unquote = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
)

// Text spells out CI commands, and every character that is not printed but for line feeds and tabs.
// It does so with \u escapes, so JSON keeps its meaning.
func Text(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if ' ' <= r && r <= '~' || r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	if text = out.String(); strings.Contains(text, "::") {
		text = lineCommand.ReplaceAllString(text, `$1\u003a$2`)
	}
	if strings.Contains(text, "##") {
		text = inlineCommand.ReplaceAllString(text, `#\u0023$1`)
	}
	return text
}

// Line spells out, as Go would, whatever could move a cursor, recolour a terminal, reorder text or break XML.
// Line feeds and tabs are spelled out too, so split first where they should stay. A second pass changes nothing.
func Line(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	quoted := strconv.QuoteToGraphic(text)
	return unquote.Replace(quoted[1 : len(quoted)-1])
}

// Writer passes each whole line through Text. It is safe for concurrent use.
type Writer struct {
	To io.Writer
	// Colour lets podproof's own colours through.
	Colour bool

	mu      sync.Mutex
	pending []byte
}

// Coloured reports whether w is a Writer that lets colours through.
func Coloured(w io.Writer) bool {
	guard, isGuard := w.(*Writer)
	return isGuard && guard.Colour
}

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	end := bytes.LastIndexByte(p, '\n') + 1
	var err error
	if w.pending = append(w.pending, p[:end]...); end > 0 {
		err = w.flush()
	}
	w.pending = append(w.pending, p[end:]...)
	return len(p), err
}

// Flush writes a last line that has no line feed.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.flush()
}

func (w *Writer) flush() error {
	if len(w.pending) == 0 {
		return nil
	}
	text := Text(string(w.pending))
	if w.pending = w.pending[:0]; w.Colour {
		text = colour.ReplaceAllString(text, "\x1b$1")
	}
	_, err := io.WriteString(w.To, text)
	return err
}
