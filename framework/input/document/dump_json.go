package document

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
)

// arena is memory for the nodes of a few items. Made anew for each, they would be most of the collector's work.
type arena struct {
	nodes    []yaml.Node
	contents []*yaml.Node
	// pending are the children so far of the lists and mappings that are open.
	pending []*yaml.Node
	decoder jsontext.Decoder
}

func (a *arena) reset() { a.nodes, a.contents = a.nodes[:0], a.contents[:0] }

func (a *arena) add(node yaml.Node) *yaml.Node {
	a.nodes = append(a.nodes, node)
	a.pending = append(a.pending, &a.nodes[len(a.nodes)-1])
	return a.pending[len(a.pending)-1]
}

// close gives the pending nodes from that index on to the one before them.
func (a *arena) close(first int) {
	from := len(a.contents)
	a.contents, a.pending = append(a.contents, a.pending[first:]...), a.pending[:first]
	a.pending[first-1].Content = a.contents[from:len(a.contents):len(a.contents)]
}

// jsonItem gives the nodes that YAML's parser would, in a fraction of the time.
func (f File) jsonItem(it item, a *arena) (*yaml.Node, error) {
	a.decoder.Reset(strings.NewReader(it.text), jsontext.AllowDuplicateNames(true))
	a.pending = a.pending[:0]
	// open has the index in pending of each open node's first child.
	var open []int
	line, counted := it.line, 0
	// advance gives the text that the decoder has passed since the last call.
	advance := func() string {
		written := it.text[counted:a.decoder.InputOffset()]
		line, counted = line+strings.Count(written, "\n"), counted+len(written)
		return written
	}
	for len(open) > 0 || len(a.pending) == 0 {
		token, err := a.decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		switch written := advance(); token.Kind() {
		case '}', ']':
			a.close(open[len(open)-1])
			open = open[:len(open)-1]
		case '{', '[':
			if node := a.add(yaml.Node{Kind: yaml.MappingNode, Line: line}); token.Kind() == '[' {
				node.Kind = yaml.SequenceNode
			}
			if open = append(open, len(a.pending)); len(open) >= f.limits.Depth {
				return nil, (&budget{file: f.Name, limits: f.limits}).tooDeep(line)
			}
		default:
			node := a.add(scalar(token, written, line))
			if node.Value == "managedFields" && len(open) > 0 && a.awaitsValue(open[len(open)-1]) {
				a.pending = a.pending[:len(a.pending)-1]
				_, _ = a.decoder.ReadValue() // cutJSON has found it sound.
				advance()
			}
		}
	}
	return a.pending[0], nil
}

// awaitsValue reports whether the last pending node is a key.
func (a *arena) awaitsValue(first int) bool {
	return a.pending[first-1].Kind == yaml.MappingNode && (len(a.pending)-first)%2 == 1
}

// scalar takes the token's text too, with the punctuation before it, to spare most strings a copy.
func scalar(token jsontext.Token, written string, line int) yaml.Node {
	node := yaml.Node{Kind: yaml.ScalarNode, Line: line}
	if token.Kind() == '"' && !strings.Contains(written, `\`) {
		node.Value = written[strings.IndexByte(written, '"')+1 : len(written)-1]
	} else {
		node.Value = token.String()
	}
	switch kind := token.Kind(); {
	case kind == '"':
		node.Tag, node.Style = stringTag, yaml.DoubleQuotedStyle
	case kind == 't', kind == 'f':
		node.Tag = boolTag
	case kind == 'n':
		node.Tag = nullTag
	case strings.ContainsAny(node.Value, ".eE"):
		node.Tag = floatTag
	default:
		node.Tag = intTag
	}
	return node
}
