package document

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	kubejson "sigs.k8s.io/json"
)

// Decode fills a T with the API server's decoder, from the JSON that kubectl would send: 0440 is octal, a bare yes is
// true, and the last of a repeated key counts. dropped has each UnknownKey, and each value that a later one replaced.
func Decode[T any](node Node) (value T, dropped []error, err error) { return decode[T](node, nil) }

// Strict is Decode for podproof's own formats. It refuses what Decode drops, and text gets a scalar as it is written,
// so 0644 and 1.10 need no quotes.
func Strict[T any](node Node) (T, error) {
	value, dropped, err := decode[T](node, reflect.TypeFor[T]())
	return value, cmp.Or(err, cmp.Or(dropped...))
}

func decode[T any](node Node, asWritten reflect.Type) (value T, dropped []error, err error) {
	whole := jsonWriter{out: make([]byte, 0, 8<<10)}
	whole.write(node, asWritten)
	unknown, err := kubejson.UnmarshalStrict(whole.out, &value, kubejson.DisallowUnknownFields)
	if err != nil {
		return value, nil, blame(node.Top(), func(alone *yaml.Node) error {
			var part jsonWriter
			part.write(Node{Node: alone}, asWritten)
			return kubejson.UnmarshalCaseSensitivePreserveInts(part.out, new(T))
		})
	}
	for _, err := range unknown {
		if field, ok := errors.AsType[kubejson.FieldError](err); ok {
			err = unknownKey(node.Top(), reflect.TypeFor[T](), "."+field.FieldPath(), nil)
		}
		dropped = append(dropped, err)
	}
	return value, append(dropped, whole.replaced...), nil
}

// UnknownKey is a key for which the type has no field.
type UnknownKey struct {
	// Path holds the keys and indexes from the decoded node to the key itself.
	Path       []string
	Key, Value Node
	place      Place
	within     reflect.Type
}

func (u UnknownKey) Error() string {
	return u.place.Errorf("is an unknown key; %s", Suggest(u.Key.Value, KeysOf(u.within))).Error()
}

// KeysOf lists the keys of a struct.
func KeysOf(t reflect.Type) []string { return slices.Sorted(maps.Keys(fields(t))) }

var firstIndex = regexp.MustCompile(`^\[(\d+)\]`)

// unknownKey follows the decoder's path, such as .steps[1].pod, to the key's line and to the keys that may stand there.
func unknownKey(at Place, t reflect.Type, path string, passed []string) error {
	if index := firstIndex.FindStringSubmatch(path); index != nil {
		i, _ := strconv.Atoi(index[1])
		return unknownKey(at.Item(i), inside(t, ""), path[len(index[0]):], append(passed, index[1]))
	}
	for key, value := range at.node.Pairs() {
		switch rest, found := strings.CutPrefix(path, "."+key.Value); {
		case found && rest == "":
			return UnknownKey{append(passed, key.Value), key, value, Place{node: key, path: at.Key(key.Value).path}, t}
		case found && (rest[0] == '.' || rest[0] == '[') && inside(t, key.Value) != nil:
			return unknownKey(at.Key(key.Value), inside(t, key.Value), rest, append(passed, key.Value))
		}
	}
	return at.Errorf("has the unknown key %.80q", path[1:])
}

// fields gives the types of a struct's keys.
func fields(t reflect.Type) map[string]reflect.Type {
	if t = pointee(t); t == nil || t.Kind() != reflect.Struct {
		return nil
	}
	types := map[string]reflect.Type{}
	for field := range t.Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key == "" && field.Anonymous {
			maps.Copy(types, fields(field.Type))
		} else if key != "-" && field.IsExported() {
			types[cmp.Or(key, field.Name)] = field.Type
		}
	}
	return types
}

// inside is the type of a key's value or of an item, or nil.
func inside(t reflect.Type, key string) reflect.Type {
	if t = pointee(t); t != nil && (t.Kind() == reflect.Map || t.Kind() == reflect.Slice) {
		return t.Elem()
	}
	return fields(t)[key]
}

func pointee(t reflect.Type) reflect.Type {
	if t != nil && t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

var wantedType = regexp.MustCompile(`^json: cannot unmarshal .* of type (\S+)`)

// blame descends to the value that fails to decode with all its siblings taken away.
// The decoder's own errors carry no position if they come from a type's own method.
func blame(at Place, try func(*yaml.Node) error) error {
	node := at.node
	holding := func(content ...*yaml.Node) *yaml.Node { return &yaml.Node{Kind: node.Kind, Content: content} }
	if node.Kind != yaml.ScalarNode && try(holding()) == nil {
		for key, value := range node.Pairs() {
			if alone := func(value *yaml.Node) error { return try(holding(key.Node, value)) }; alone(value.Node) != nil {
				return blame(Place{node: value, path: at.Key(key.Value).path}, alone)
			}
		}
		for i, item := range node.Items() {
			if alone := func(item *yaml.Node) error { return try(holding(item)) }; alone(item.Node) != nil {
				return blame(at.Item(i), alone)
			}
		}
	}
	err := try(node.Node)
	switch wanted := wantedType.FindStringSubmatch(fmt.Sprint(err)); {
	case wanted == nil:
		return at.Errorf("cannot be %s: %v", node.inWords(), err)
	case strings.HasPrefix(wanted[1], "int"):
		return at.Errorf("must be a whole number (%s) in plain digits, not %s", wanted[1], node.inWords())
	case wanted[1] == "bool":
		return at.Errorf("must be true or false, not %s", node.inWords())
	case strings.HasPrefix(wanted[1], "[]"), node.IsMapping() && try(&yaml.Node{Kind: yaml.SequenceNode}) == nil:
		return at.Errorf("must be a list, not %s", node.inWords())
	case try(&yaml.Node{Kind: yaml.MappingNode}) == nil:
		return at.Errorf("must be a mapping of keys to values, not %s", node.inWords())
	case node.Kind == yaml.ScalarNode:
		return at.Errorf("must be text: put %s in quotes", node.inWords())
	default:
		return at.Errorf("must be a single value, not %s", node.inWords())
	}
}
