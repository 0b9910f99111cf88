package document

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Limits bound what one file can cost.
type Limits struct {
	Bytes int64
	// Depth is how deep lists and mappings may nest.
	Depth int
	// Values counts keys, scalars, lists and mappings, with every alias expanded.
	Values int
}

// excessError is the Error of a file that is past a limit.
type excessError struct{ error }

func excess(file string, line int, format string, limit ...any) error {
	return excessError{Error{file, line, "it " + fmt.Sprintf(format, limit...)}}
}

func isExcess(err error) bool { return errors.As(err, &excessError{}) }

// cheapValues are so few that they can be parsed, and then counted exactly.
const cheapValues = 100_000

var punctuation = [256]bool{',': true, '{': true, '[': true, '-': true, ':': true}

// roughValues counts values by the punctuation that brings them, in strings and comments too.
// The parser builds a whole document before it can be counted, at a microsecond and 200 to 1,000 bytes a value.
func roughValues(text string) (values int) {
	// In brackets, a key has been counted with the comma or brace before it.
	pair := 2
	for i := range len(text) - 1 {
		switch c := text[i]; {
		case !punctuation[c]:
		case c == ',' || c == '{':
			values, pair = values+1, 1
		case c == '[' || c == '-' && text[i+1] <= ' ':
			values, pair = values+1, 2
		case c == ':' && (text[i+1] <= ' ' || i > 0 && text[i-1] == '"'):
			values, pair = values+pair, 2
		}
	}
	return values
}

// budget counts one file against its limits.
type budget struct {
	file   string
	limits Limits
	values int
	bytes  int64
}

// spendOn accounts for all that is in parent, and replaces each alias by what it stands for. The depth limit ends a cycle.
func (b *budget) spendOn(parent *yaml.Node, depth int) error {
	for i, node := range parent.Content {
		if node.Kind == yaml.AliasNode {
			node, parent.Content[i] = node.Alias, node.Alias
		}
		b.values++
		b.bytes += int64(len(node.Value))
		switch {
		case depth > b.limits.Depth:
			return b.tooDeep(node.Line)
		case b.values > b.limits.Values:
			return excess(b.file, node.Line, "expands to more than the limit of %d values", b.limits.Values)
		case b.bytes > b.limits.Bytes:
			return excess(b.file, node.Line, "expands to more than the limit of %d MiB", b.limits.Bytes>>20)
		}
		if err := b.spendOn(node, depth+1); err != nil {
			return err
		}
	}
	return merge(Node{parent, b.file})
}

func (b *budget) tooDeep(line int) error {
	return excess(b.file, line, "nests deeper than the limit of %d levels", b.limits.Depth)
}

// Check is for a file that kustomize will read, and that need not be YAML: only a limit makes an error.
// Strings count as the YAML that they hold, since an inline patch is one.
func (l Limits) Check(path string) error {
	documents, err := Read(path, nil, l)
	if isExcess(err) {
		return err
	}
	return (&budget{file: path, limits: l}).spendOnStrings(documents)
}

func (b *budget) spendOnStrings(nodes []Node) error {
	for _, node := range nodes {
		var inner []Node
		if strings.Contains(node.Value, "&") && strings.Contains(node.Value, "*") {
			tops, err := parse(node.Value, b)
			if isExcess(err) {
				return node.Errorf("it expands to more than the limits allow, by the aliases in this text")
			}
			// A string that is no YAML parses as itself.
			inner = slices.DeleteFunc(tops, func(top Node) bool { return top.Kind == yaml.ScalarNode })
		}
		for _, child := range node.Content {
			inner = append(inner, Node{child, node.File})
		}
		if err := b.spendOnStrings(inner); err != nil {
			return err
		}
	}
	return nil
}
