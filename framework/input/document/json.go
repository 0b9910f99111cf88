package document

import (
	"bytes"
	"encoding"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
	"k8s.io/apimachinery/pkg/api/resource"
)

// jsonWriter turns nodes into JSON. The libraries that do so start from text, and so lose the lines.
type jsonWriter struct {
	out      []byte
	replaced []error
}

// write is given the type that the node will fill only if scalars are to be taken as written.
func (w *jsonWriter) write(node Node, t reflect.Type) {
	switch node.Kind {
	case yaml.MappingNode:
		w.out = append(w.out, '{')
		pairs := node.Content
		if mayRepeat(pairs) {
			pairs = w.lastOfEach(node)
		}
		for i := 0; i+1 < len(pairs); i += 2 {
			w.out = append(appendText(w.out, pairs[i].Value), ':')
			w.write(Node{pairs[i+1], node.File}, inside(t, pairs[i].Value))
			w.out = append(w.out, ',')
		}
		w.out = append(bytes.TrimSuffix(w.out, []byte(",")), '}')
	case yaml.SequenceNode:
		w.out = append(w.out, '[')
		for _, item := range node.Content {
			w.write(Node{item, node.File}, inside(t, ""))
			w.out = append(w.out, ',')
		}
		w.out = append(bytes.TrimSuffix(w.out, []byte(",")), ']')
	default:
		w.out = appendScalar(w.out, node, pointee(t))
	}
}

// mayRepeat spares the usual mapping, which is short and repeats no key, the cost of a map.
func mayRepeat(pairs []*yaml.Node) bool {
	if len(pairs) > 64 {
		return true
	}
	for i := 2; i < len(pairs); i += 2 {
		for j := 0; j < i; j += 2 {
			if pairs[i].Value == pairs[j].Value {
				return true
			}
		}
	}
	return false
}

// lastOfEach gives each of a mapping's keys once, followed by its last value.
func (w *jsonWriter) lastOfEach(mapping Node) (pairs []*yaml.Node) {
	valueAt := map[string]int{}
	for key, value := range mapping.Pairs() {
		at, again := valueAt[key.Value]
		if !again {
			valueAt[key.Value], pairs = len(pairs)+1, append(pairs, key.Node, value.Node)
			continue
		}
		if !equal(pairs[at], value.Node) {
			w.replaced = append(w.replaced, key.Errorf("%s is given twice; the other value is on line %d", plain(key.Value), pairs[at].Line))
		}
		pairs[at] = value.Node
	}
	return pairs
}

func equal(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, equal)
}

var (
	// YAML reads a leading zero as octal, which few who write one mean.
	decimal = regexp.MustCompile(`^(0|-?[1-9]\d*)$`)
	// Parsing a quantity takes time that grows with its exponent.
	hugeExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)
)

func appendScalar(out []byte, node Node, t reflect.Type) []byte {
	switch tag := node.Tag; {
	case tag == nullTag:
		return append(out, "null"...)
	case t == reflect.TypeFor[resource.Quantity]() && hugeExponent.MatchString(node.Value):
		return appendText(out, "out of range")
	case t != nil && (t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())):
	case t != nil && reflect.Zero(t).CanInt(), tag == intTag && decimal.MatchString(node.Value):
		if decimal.MatchString(node.Value) {
			return append(out, node.Value...)
		}
	// Kubernetes reads YAML 1.1, whose other words for true and false the library knows when asked for a bool.
	case tag == boolTag, tag == stringTag && node.Style == 0 && len(node.Value) <= len("off"):
		if truth := false; node.Decode(&truth) == nil {
			return strconv.AppendBool(out, truth)
		}
	// Helm writes a large group such as 1000660000 as 1.00066e+09.
	case tag == intTag, tag == floatTag:
		if number := 0.0; node.Decode(&number) == nil && !math.IsInf(number, 0) && !math.IsNaN(number) {
			return strconv.AppendFloat(out, number, 'f', -1, 64)
		}
	}
	return appendText(out, node.Value)
}

func appendText(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // Only what is not UTF-8 fails, and Load has refused that.
	return out
}
