package document

import (
	"bytes"
	"errors"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
)

// A dump is one large List, as `kubectl get -A` prints it. Parsed whole it would take ten times its size in memory,
// so its items are cut out and parsed a few at a time. Their managedFields, half of their size, are left out.
type dump struct {
	// from and to bound the items in the file's text.
	from, to int
	items    []item
	parse    func(File, item, *arena) (*yaml.Node, error)
}

// item has a lean copy of its text, with the same lines, so that the file's own can be freed.
type item struct {
	text string
	line int
}

const (
	smallestDump = 1 << 20
	itemsAtOnce  = 16
)

// Each visits the documents of a file of Kubernetes objects. A dump comes as many Lists of a few items each.
// Their nodes are then used again, so visit must Clone any that it keeps.
func (f File) Each(visit func(Node) error) error {
	d, err := f.dump()
	if err != nil {
		return err
	}
	lines := strings.Repeat("\n", strings.Count(f.Text[d.from:d.to], "\n"))
	tops, err := f.parse(f.Text[:d.from] + lines + f.Text[d.to:])
	if err == nil && d.items != nil {
		// The collector would let garbage grow as large as the text before it looked again.
		f.Text = ""
		runtime.GC()
		err, tops = d.each(f, tops[0], visit), tops[1:]
	}
	for i := 0; err == nil && i < len(tops); i++ {
		err = visit(tops[i])
	}
	return err
}

func (d dump) each(f File, list Node, visit func(Node) error) error {
	ahead := min(runtime.GOMAXPROCS(0), 8)
	arenas := make([]arena, 1+ahead)
	var batches []func() ([]*yaml.Node, error)
	for items := range slices.Chunk(d.items, itemsAtOnce) {
		a := &arenas[len(batches)%len(arenas)]
		batches = append(batches, sync.OnceValues(func() (nodes []*yaml.Node, err error) {
			a.reset()
			nodes = make([]*yaml.Node, len(items))
			for i := 0; err == nil && i < len(items); i++ {
				nodes[i], err = d.parse(f, items[i], a)
			}
			clear(items)
			return nodes, err
		}))
	}
	items, _ := list.Field("items")
	for i, started := 0, 0; i < len(batches); i++ {
		for ; started < min(i+1+ahead, len(batches)); started++ {
			go batches[started]() //nolint:errcheck // The call below gets the same result.
		}
		nodes, err := batches[i]()
		if err != nil {
			return err
		}
		*items.Node, batches[i] = yaml.Node{Kind: yaml.SequenceNode, Content: nodes}, nil
		if err := visit(list); err != nil {
			return err
		}
	}
	return nil
}

var (
	jsonDump = regexp.MustCompile(`\A\s*\{(\s*"\w+":\s*("[^"]*"|\{[^{}]*\}),)*\s*"items":\s*\[`)
	yamlDump = regexp.MustCompile(`\A(---\r?\n)?apiVersion: v1\r?\nitems:\r?\n- `)
)

// dump has no items unless the file starts as kubectl or the API server starts a List.
func (f File) dump() (dump, error) {
	if len(f.Text) < smallestDump {
		return dump{}, nil
	}
	start := f.Text[:smallestDump]
	if head := jsonDump.FindString(start); head != "" {
		return f.cutJSON(len(head))
	}
	// Items that share anchors cannot be parsed apart. kubectl writes none.
	if head := yamlDump.FindString(start); head != "" && !strings.Contains(f.Text, ": &") && !strings.Contains(f.Text, "- &") {
		return f.cutYAML(len(head) - len("- ")), nil
	}
	return dump{}, nil
}

func (f File) cutJSON(from int) (dump, error) {
	d, line := dump{from: from, to: from, parse: File.jsonItem}, 1+strings.Count(f.Text[:from], "\n")
	bracket := from - 1
	decoder := jsontext.NewDecoder(strings.NewReader(f.Text[bracket:]), jsontext.AllowDuplicateNames(true))
	_, err := decoder.ReadToken()
	var lean []byte
	for counted := from; err == nil && decoder.PeekKind() != ']'; {
		var value jsontext.Value
		if value, err = decoder.ReadValue(); err == nil {
			d.to = bracket + int(decoder.InputOffset())
			start := d.to - len(value)
			line, counted = line+strings.Count(f.Text[counted:start], "\n"), start
			lean = lean[:0]
			for text := range bytes.Lines(value) {
				lean = append(lean, bytes.TrimLeft(text, " ")...)
			}
			d.items = append(d.items, item{string(lean), line})
		}
	}
	if syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err); isSyntax {
		return d, Error{f.Name, 1 + strings.Count(f.Text[:bracket+int(syntax.ByteOffset)], "\n"), "bad JSON: " + syntax.Err.Error()}
	}
	return d, err
}

func (f File) cutYAML(from int) dump {
	d, number := dump{from: from, to: from, parse: File.yamlItem}, strings.Count(f.Text[:from], "\n")
	var lean []byte
	managed := false
	finish := func() {
		if len(d.items) > 0 {
			d.items[len(d.items)-1].text, lean = string(lean), lean[:0]
		}
	}
	for line := range strings.Lines(f.Text[from:]) {
		if number++; strings.HasPrefix(line, "- ") {
			finish()
			d.items = append(d.items, item{line: number})
		} else if !strings.ContainsAny(line[:1], " #\r\n") {
			break
		}
		d.to += len(line)
		managed = strings.TrimRight(line, "\r\n") == "    managedFields:" || managed && (strings.HasPrefix(line, "     ") || strings.HasPrefix(line, "    - "))
		if managed {
			line = "\n"
		}
		lean = append(lean, line...)
	}
	finish()
	return d
}

func (f File) yamlItem(it item, _ *arena) (*yaml.Node, error) {
	tops, err := f.parse(it.text)
	if err != nil {
		// Parsed where it stands, it gives the error its line.
		_, err = f.parse(strings.Repeat("\n", it.line-1) + it.text)
		return nil, err
	}
	moveDown(tops[0].Node, it.line-1)
	return tops[0].Content[0], nil
}

func moveDown(node *yaml.Node, lines int) {
	node.Line += lines
	for _, child := range node.Content {
		moveDown(child, lines)
	}
}
