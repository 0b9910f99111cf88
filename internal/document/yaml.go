package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"

	"go.yaml.in/yaml/v3"
)

const templateHint = "; if this is a template, render it first"

func parseYAML(name string, text []byte, limits Limits) ([]Node, error) {
	// The library builds a whole document before it can be counted, so what must be too much is refused unread.
	if bytes.Count(text, []byte("\n"))+bytes.Count(text, []byte(",")) > limits.Values {
		return nil, excessError{Error{File: name, Problem: fmt.Sprintf("it has more lines and commas than the limit of %d values", limits.Values)}}
	}
	tops, err := loadYAML(text)
	if err != nil {
		return nil, syntaxError(name, text, err)
	}
	documents, spent := make([]Node, len(tops)), budget{file: name, limits: limits}
	for i, top := range tops {
		if top, err = spent.expand(top, 1); err != nil {
			return nil, err
		}
		documents[i] = Node{top, name}
	}
	return documents, nil
}

func loadYAML(text []byte) ([]*yaml.Node, error) {
	var tops []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return tops, nil
		} else if err != nil {
			return nil, err
		}
		tops = append(tops, document.Content...)
	}
}

// expand replaces each alias by its anchor's node and each merge key by its pairs. The depth limit ends a cycle.
func (b *budget) expand(node *yaml.Node, depth int) (*yaml.Node, error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if err := b.spend(node.Line, depth, len(node.Value)); err != nil {
		return nil, err
	}
	for i, child := range node.Content {
		expanded, err := b.expand(child, depth+1)
		if err != nil {
			return nil, err
		}
		node.Content[i] = expanded
	}
	if node.Kind == yaml.MappingNode {
		return node, merge(Node{node, b.file})
	}
	return node, nil
}

// merge applies the mapping's merge keys. Its own pairs win, and then those of the earlier source.
func merge(mapping Node) error {
	var sources []Node
	for key, value := range mapping.Pairs() {
		switch {
		case key.Kind != yaml.ScalarNode:
			return key.Errorf("a key must be plain text%s", templateHint)
		case key.Tag != mergeTag:
		case value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Items()...)
		default:
			sources = append(sources, value)
		}
	}
	if sources == nil {
		return nil
	}
	var content []*yaml.Node
	present := map[string]bool{}
	for i, source := range append([]Node{mapping}, sources...) {
		if source.Kind != yaml.MappingNode {
			return source.Errorf("<< merges mappings only")
		}
		for key, value := range source.Pairs() {
			if key.Tag != mergeTag && (i == 0 || !present[key.Value]) {
				content, present[key.Value] = append(content, key.Node, value.Node), true
			}
		}
	}
	mapping.Content = content
	return nil
}

var libraryMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// searchLimit is the largest text that is parsed a dozen times over to find a line.
const searchLimit = 1 << 20

// syntaxError looks for the first line by whose end the text has this fault.
// The library names the line on which the enclosing block starts, or the one before, or none.
func syntaxError(name string, text []byte, cause error) error {
	parts := libraryMessage.FindStringSubmatch(cause.Error())
	line, _ := strconv.Atoi(parts[1]) // It stays 0 if there is none.
	line, problem := max(line, 1), parts[2]
	ends := []int{0}
	for whole := range bytes.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(whole))
	}
	last := len(ends) - 1
	if len(text) <= searchLimit {
		line = 1 + sort.Search(last-1, func(before int) bool {
			_, err := loadYAML(text[:ends[before+1]])
			return err != nil && err.Error() == cause.Error()
		})
	}
	line = min(line, last)
	switch faulty := text[ends[line-1]:ends[line]]; {
	case bytes.Contains(faulty, []byte("{{")):
		problem += templateHint
	case bytes.HasPrefix(bytes.TrimLeft(faulty, " "), []byte("\t")):
		problem += "; indent with spaces, not tabs"
	case bytes.HasPrefix(faulty, []byte("```")):
		problem += "; take out the Markdown fence"
	// A key that is followed by one runs on into the next line.
	case bytes.Contains(text[ends[max(line-2, 0)]:ends[line]], []byte("\u00a0")):
		problem += "; a no-break space, here or on the line before, does not count as a space"
	}
	return Error{name, line, "bad YAML: " + problem}
}
