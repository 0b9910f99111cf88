package document

import (
	"fmt"
	"iter"
	"slices"

	"go.yaml.in/yaml/v4"
)

const (
	stringTag = "!!str"
	intTag    = "!!int"
	floatTag  = "!!float"
	boolTag   = "!!bool"
	nullTag   = "!!null"
	mergeTag  = "!!merge"
)

// Node is a scalar, a list or a mapping, and where it stands. No alias and no merge key is left in it.
// The zero Node has no fields and no items.
type Node struct {
	*yaml.Node
	File string
}

// Errorf gives an Error at the node's line.
func (n Node) Errorf(format string, args ...any) error {
	return Error{n.File, n.Line, fmt.Sprintf(format, args...)}
}

// Clone copies the node and all that is in it.
func (n Node) Clone() Node {
	clone := *n.Node
	clone.Content = make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		clone.Content[i] = Node{Node: child}.Clone().Node
	}
	return Node{&clone, n.File}
}

// IsNull reports whether the node is null, or left empty.
func (n Node) IsNull() bool { return n.Kind == yaml.ScalarNode && n.Tag == nullTag }

// IsMapping reports whether the node has keys and values.
func (n Node) IsMapping() bool { return n.Node != nil && n.Kind == yaml.MappingNode }

// IsList reports whether the node has items.
func (n Node) IsList() bool { return n.Node != nil && n.Kind == yaml.SequenceNode }

// Pairs yields a mapping's keys and values as written, repeated keys included.
func (n Node) Pairs() iter.Seq2[Node, Node] {
	return func(yield func(Node, Node) bool) {
		for i := 0; n.IsMapping() && i+1 < len(n.Content); i += 2 {
			if !yield(Node{n.Content[i], n.File}, Node{n.Content[i+1], n.File}) {
				return
			}
		}
	}
}

// Field is the value of a mapping's key. Of a repeated key the last counts, as for kubectl.
func (n Node) Field(name string) (field Node, found bool) {
	for key, value := range n.Pairs() {
		if key.Value == name {
			field, found = value, true
		}
	}
	return field, found
}

// Items are a list's items. Any other node has none.
func (n Node) Items() []Node {
	if !n.IsList() {
		return nil
	}
	items := make([]Node, len(n.Content))
	for i, item := range n.Content {
		items[i] = Node{item, n.File}
	}
	return items
}

// CheckOneObject refuses Kubernetes objects that have run together, of which a decoder would keep only the last.
func (n Node) CheckOneObject() error {
	lines := map[string]int{}
	for key := range n.Pairs() {
		if first, again := lines[key.Value]; again && slices.Contains([]string{"kind", "metadata", "spec", "items"}, key.Value) {
			return key.Errorf("%s is a duplicate key, first given on line %d; is a --- missing between two objects?", key.Value, first)
		}
		lines[key.Value] = key.Line
	}
	return nil
}

func (n Node) inWords() string {
	switch {
	case n.IsMapping():
		return "a mapping"
	case n.IsList():
		return "a list"
	case n.Style != 0:
		return fmt.Sprintf("the text %.60q", n.Value)
	default:
		return fmt.Sprintf("%.60q", n.Value)
	}
}
