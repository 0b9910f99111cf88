package document

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// Decode fills a T by its JSON tags, as kubectl and the API server would: keys are case-sensitive, the last of a
// repeated key counts, 0440 is octal and a bare yes is true. Unknown keys are ignored.
func Decode[T any](node Node) (T, error) {
	var value T
	if kubejson.Unmarshal(appendJSON(nil, node.Node), &value) == nil {
		return value, nil
	}
	return value, blame(node, "", func(alone *yaml.Node) error {
		return kubejson.Unmarshal(appendJSON(nil, alone), new(T))
	})
}

// blame descends to the value that fails to decode with all its siblings taken away.
// The decoder's own errors carry no position if they come from a type's own UnmarshalJSON.
func blame(node Node, path string, try func(*yaml.Node) error) error {
	holding := func(content ...*yaml.Node) *yaml.Node { return &yaml.Node{Kind: node.Kind, Content: content} }
	if node.Kind != yaml.ScalarNode && try(holding()) == nil {
		for key, value := range node.Pairs() {
			alone := func(value *yaml.Node) error { return try(holding(key.Node, value)) }
			if alone(value.Node) != nil {
				return blame(value, path+"."+key.Value, alone)
			}
		}
		for i, item := range node.Items() {
			alone := func(item *yaml.Node) error { return try(holding(item)) }
			if alone(item.Node) != nil {
				return blame(item, fmt.Sprintf("%s[%d]", path, i), alone)
			}
		}
	}
	if path = strings.TrimPrefix(path, "."); path == "" {
		path = "the document"
	}
	return node.Errorf("%s %s", path, complaint(node, try(node.Node)))
}

var wantedType = regexp.MustCompile(`^json: cannot unmarshal .* of type (\S+)`)

// complaint puts the decoder's error in a user's words.
func complaint(node Node, err error) string {
	found := fmt.Sprintf("%.60q", node.Value)
	switch {
	case node.IsMapping():
		found = "a mapping"
	case node.IsList():
		found = "a list"
	case node.Style != 0:
		found = "the text " + found
	}
	match := wantedType.FindStringSubmatch(fmt.Sprint(err))
	if match == nil {
		return fmt.Sprintf("cannot be %s: %v", found, err)
	}
	switch goType := match[1]; {
	case strings.HasPrefix(goType, "int"), strings.HasPrefix(goType, "uint"):
		return fmt.Sprintf("must be a whole number (%s), not %s", goType, found)
	case goType == "bool":
		return "must be true or false, not " + found
	case strings.HasPrefix(goType, "[]"):
		return "must be a list, not " + found
	case goType == "string" && node.Kind == yaml.ScalarNode:
		return "must be text: put " + found + " in quotes"
	case goType == "string":
		return "must be text, not " + found
	default:
		return "cannot be " + found
	}
}

func appendJSON(out []byte, node *yaml.Node) []byte {
	switch node.Kind {
	case yaml.MappingNode:
		last := make(map[string]int, len(node.Content)/2)
		for i := 0; i < len(node.Content); i += 2 {
			last[node.Content[i].Value] = i
		}
		out = append(out, '{')
		for i := 0; i < len(node.Content); i += 2 {
			if key := node.Content[i].Value; last[key] == i {
				out = appendJSON(append(appendString(separate(out), key), ':'), node.Content[i+1])
			}
		}
		return append(out, '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for _, item := range node.Content {
			out = appendJSON(separate(out), item)
		}
		return append(out, ']')
	default:
		return appendScalar(out, node)
	}
}

func separate(out []byte) []byte {
	if last := out[len(out)-1]; last == '{' || last == '[' {
		return out
	}
	return append(out, ',')
}

func appendScalar(out []byte, node *yaml.Node) []byte {
	var (
		truth bool
		whole int64
		other float64
	)
	switch {
	case node.Tag == nullTag:
		return append(out, "null"...)
	// Kubernetes reads YAML 1.1, whose other words for true and false the library knows when asked for a bool.
	case (node.Tag == boolTag || node.Tag == stringTag && node.Style == 0 && len(node.Value) <= len("off")) && node.Decode(&truth) == nil:
		return strconv.AppendBool(out, truth)
	case node.Tag == intTag && node.Decode(&whole) == nil:
		return strconv.AppendInt(out, whole, 10)
	// Helm writes a large group such as 1000660000 as 1.00066e+09.
	case (node.Tag == intTag || node.Tag == floatTag) && node.Decode(&other) == nil && !math.IsInf(other, 0) && !math.IsNaN(other):
		return strconv.AppendFloat(out, other, 'f', -1, 64)
	default:
		return appendString(out, node.Value)
	}
}

func appendString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // A string cannot fail.
	return append(out, quoted...)
}
