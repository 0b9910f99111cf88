package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// jsonParser exists because the YAML library refuses some JSON: surrogate pairs, and one value after another.
type jsonParser struct {
	budget
	text    []byte
	decoder *json.Decoder
	// line is the line that offset is on.
	line, offset int
}

func parseJSON(name string, text []byte, limits Limits) ([]Node, error) {
	parser := jsonParser{budget: budget{file: name, limits: limits}, text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	parser.decoder.UseNumber()
	var documents []Node
	for len(bytes.TrimLeft(text[parser.offset:], " \t\n")) > 0 {
		top, err := parser.value(1)
		if err != nil {
			return nil, err
		}
		documents = append(documents, Node{top, name})
	}
	return documents, nil
}

func (p *jsonParser) token() (json.Token, error) {
	token, err := p.decoder.Token()
	// After an error the decoder stands at the start of the token that it could not read.
	offset := int(p.decoder.InputOffset())
	p.line, p.offset = p.line+bytes.Count(p.text[p.offset:offset], []byte("\n")), offset
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, Error{p.file, lineAt(p.text, len(bytes.TrimRight(p.text, " \t\n"))), "bad JSON: it ends too soon"}
	case err != nil:
		return nil, Error{p.file, p.line, "bad JSON: " + err.Error()}
	}
	return token, nil
}

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
	case string:
		node.Tag, node.Value, node.Style = stringTag, token, yaml.DoubleQuotedStyle
	case json.Number:
		node.Tag, node.Value = intTag, token.String()
		if strings.ContainsAny(node.Value, ".eE") {
			node.Tag = floatTag
		}
	case bool:
		node.Tag, node.Value = boolTag, strconv.FormatBool(token)
	default:
		node.Tag, node.Value = nullTag, "null"
	}
	if err := p.spend(node.Line, depth, len(node.Value)); err != nil || node.Kind == yaml.ScalarNode {
		return node, err
	}
	for p.decoder.More() {
		child, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err = p.token()
	return node, err
}
