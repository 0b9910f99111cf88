package chart

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/podproof/podproof/framework/input/document"
)

// template is the lines of a template's text. Helm does not say which of them gave a line of its output.
type template []string

// locate gives each key of the objects the line of the template that has it, in the same column and below the same parent.
// What comes from values or from another template gets the line of the nearest key above it that the template does have.
func locate(objects []document.Node, text string) {
	t, starts := template(strings.Split(text, "\n")), map[string][]int{}
	for i, line := range t {
		if kind, isKind := strings.CutPrefix(strings.TrimRight(line, " \r"), "kind: "); isKind {
			if i > 0 && strings.HasPrefix(t[i-1], "apiVersion:") {
				i--
			}
			starts[kind] = append(starts[kind], i)
		}
	}
	for _, object := range objects {
		start := 0
		if kind, found := object.Field("kind"); found && starts[kind.Value] != nil {
			// The last of a kind stays for a loop's further objects.
			if start = starts[kind.Value][0]; len(starts[kind.Value]) > 1 {
				starts[kind.Value] = starts[kind.Value][1:]
			}
		}
		t.place(object.Node, start, true)
	}
}

// place puts the node on the line of that index. If the template has the node there, its parts are looked for below.
func (t template) place(node *yaml.Node, at int, found bool) {
	node.Line = at + 1
	from, childAt, childFound := at, at, false
	for i, child := range node.Content {
		// A value stands where its key does.
		if found && (node.Kind == yaml.SequenceNode || i%2 == 0) {
			childAt, childFound = at, false
			if line := t.find(node, i, from, at); line >= 0 {
				from, childAt, childFound = line+1, line, true
			}
		}
		t.place(child, childAt, childFound)
	}
}

// find gives the index of the line that has a mapping's key, or a list's item with its first key and value, or else -1.
func (t template) find(parent *yaml.Node, i, from, parentAt int) int {
	key := parent.Content[i]
	wanted := key.Value + ":"
	if parent.Kind == yaml.SequenceNode {
		if len(key.Content) < 2 {
			return -1
		}
		key, wanted = key.Content[0], strings.TrimSpace(key.Content[0].Value+": "+key.Content[1].Value)
	}
	for at := from; at < len(t); at++ {
		line := strings.TrimRight(t[at], " \r")
		text := strings.TrimLeft(line, " -")
		switch column := 1 + len(line) - len(text); {
		case at > parentAt && strings.HasPrefix(line, "---"):
			return -1
		case text == "", text[0] == '{', text[0] == '#':
		case column == key.Column && (text == wanted || parent.Kind == yaml.MappingNode && strings.HasPrefix(text, wanted)):
			return at
		// The parent ends where the indentation falls, or its list's next item starts.
		case at > parentAt && (column < key.Column || parent.Kind == yaml.MappingNode && column == key.Column && strings.Contains(line[:column-1], "-")):
			return -1
		}
	}
	return -1
}
