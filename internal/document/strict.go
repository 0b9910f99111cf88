package document

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Strict fills a T by its JSON tags, and refuses an unknown key and one that is given two values.
// Text, and a type with UnmarshalText, get a scalar as it is written, so 0644 and 1.10 need no quotes.
// A field of type Node takes anything.
func Strict[T any](node Node) (T, error) {
	var value T
	err := fill(reflect.ValueOf(&value).Elem(), node, "")
	return value, err
}

// Parsing a quantity takes time that grows with its exponent.
var hugeExponent = regexp.MustCompile(`^[-+\d.\s]*[eE][-+]?\d{3}`)

func fill(target reflect.Value, node Node, path string) error {
	if node.IsNull() {
		return nil
	}
	switch into := target.Addr().Interface().(type) {
	case *Node:
		*into = node
		return nil
	case json.Unmarshaler:
		if hugeExponent.MatchString(node.Value) {
			return node.fault(path, "cannot be %s: it is out of range", node.inWords())
		}
		if err := into.UnmarshalJSON(appendJSON(nil, node.Node)); err != nil {
			return node.fault(path, "cannot be %s: %v", node.inWords(), err)
		}
		return nil
	case encoding.TextUnmarshaler:
		if node.Kind != yaml.ScalarNode {
			return node.fault(path, "must be a single value, not %s", node.inWords())
		}
		if err := into.UnmarshalText([]byte(node.Value)); err != nil {
			return node.fault(path, "cannot be %s: %v", node.inWords(), err)
		}
		return nil
	}
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return fill(target.Elem(), node, path)
	case reflect.Struct, reflect.Map:
		return fillMapping(target, node, path)
	case reflect.Slice:
		return fillList(target, node, path)
	default:
		return fillScalar(target, node, path)
	}
}

func fillList(target reflect.Value, node Node, path string) error {
	if !node.IsList() {
		return node.fault(path, "must be a list, not %s", node.inWords())
	}
	target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Items() {
		if err := fill(target.Index(i), item, fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	return nil
}

func fillMapping(target reflect.Value, node Node, path string) error {
	if !node.IsMapping() {
		return node.fault(path, "must be a mapping of keys to values, not %s", node.inWords())
	}
	var keys []string
	var fields []reflect.Value
	if target.Kind() == reflect.Map {
		target.Set(reflect.MakeMap(target.Type()))
	} else {
		keys, fields = fieldsOf(target)
	}
	seen := map[string]Node{}
	for key, value := range node.Pairs() {
		below := strings.TrimPrefix(path+"."+plain(key.Value), ".")
		if first, again := seen[key.Value]; again && !slices.Equal(appendJSON(nil, first.Node), appendJSON(nil, value.Node)) {
			return key.fault(below, "is given twice; the other value is on line %d", first.Line)
		}
		seen[key.Value] = value
		if target.Kind() == reflect.Map {
			element := reflect.New(target.Type().Elem()).Elem()
			if err := fill(element, value, below); err != nil {
				return err
			}
			target.SetMapIndex(reflect.ValueOf(key.Value).Convert(target.Type().Key()), element)
			continue
		}
		at := slices.Index(keys, key.Value)
		if at < 0 {
			return key.fault(below, "is an unknown key; %s", Suggest(key.Value, keys))
		}
		if err := fill(fields[at], value, below); err != nil {
			return err
		}
	}
	return nil
}

// fieldsOf lists a struct's keys, with those of the structs that it embeds.
func fieldsOf(target reflect.Value) (keys []string, fields []reflect.Value) {
	for field, value := range target.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && key == "":
			innerKeys, innerFields := fieldsOf(value)
			keys, fields = append(keys, innerKeys...), append(fields, innerFields...)
		case !field.IsExported() || key == "-":
		case key == "":
			keys, fields = append(keys, field.Name), append(fields, value)
		default:
			keys, fields = append(keys, key), append(fields, value)
		}
	}
	return keys, fields
}

func fillScalar(target reflect.Value, node Node, path string) error {
	scalar := node.Kind == yaml.ScalarNode
	switch {
	case target.Kind() == reflect.String && scalar:
		target.SetString(node.Value)
	case target.Kind() == reflect.String:
		return node.fault(path, "must be text, not %s", node.inWords())
	case target.Kind() == reflect.Bool:
		if !scalar || json.Unmarshal(appendJSON(nil, node.Node), target.Addr().Interface()) != nil {
			return node.fault(path, "must be true or false, not %s", node.inWords())
		}
	default:
		// YAML reads a leading zero as octal, which few who write one mean.
		number, err := strconv.ParseInt(node.Value, 10, 64)
		if err != nil || strconv.FormatInt(number, 10) != node.Value || !target.CanInt() || target.OverflowInt(number) {
			return node.fault(path, "must be a whole number in plain decimal digits, not %s", node.inWords())
		}
		target.SetInt(number)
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

var ordinaryKey = regexp.MustCompile(`^[\w./-]{1,80}$`)

func plain(key string) string {
	if ordinaryKey.MatchString(key) {
		return key
	}
	return fmt.Sprintf("%.80q", key)
}

func (n Node) fault(path, format string, args ...any) error {
	if path == "" {
		path = "the document"
	}
	return n.Errorf("%s %s", path, fmt.Sprintf(format, args...))
}

// Place is a path below a node, such as steps[1].pod. It serves to report what is found wrong after decoding.
type Place struct {
	// node is the deepest on the path that the file has.
	node    Node
	path    string
	missing bool
}

// Top is the place of the node itself.
func (n Node) Top() Place { return Place{node: n} }

// Key descends through mappings.
func (p Place) Key(keys ...string) Place {
	for _, key := range keys {
		p.path = strings.TrimPrefix(p.path+"."+plain(key), ".")
		field, found := p.node.Field(key)
		if p.missing = p.missing || !found; !p.missing {
			p.node = field
		}
	}
	return p
}

// Item descends into a list.
func (p Place) Item(i int) Place {
	p.path = fmt.Sprintf("%s[%d]", p.path, i)
	if p.missing = p.missing || !p.node.IsList() || i >= len(p.node.Content); !p.missing {
		p.node = Node{p.node.Content[i], p.node.File}
	}
	return p
}

// String is "file:line".
func (p Place) String() string { return fmt.Sprintf("%s:%d", p.node.File, p.node.Line) }

// Errorf gives an Error whose problem starts with the path.
func (p Place) Errorf(format string, args ...any) error { return p.node.fault(p.path, format, args...) }

// OneOf refuses a word that is none of the known ones.
func OneOf[T ~string](at Place, word T, known ...T) error {
	switch {
	case slices.Contains(known, word):
		return nil
	case word == "":
		return at.Errorf("is missing; %s", Suggest(word, known))
	default:
		return at.Errorf("cannot be %.60q; %s", word, Suggest(word, known))
	}
}

// OneOfOrNone is OneOf for a word that may be left out.
func OneOfOrNone[T ~string](at Place, word T, known ...T) error {
	if word == "" {
		return nil
	}
	return OneOf(at, word, known...)
}

// CheckSchemaVersion refuses a document of a later format, before its new keys are taken for misspellings.
// A document that states no version is of the first.
func (n Node) CheckSchemaVersion(newest int) error {
	const key = "schemaVersion"
	stated, found := n.Field(key)
	if !found {
		return nil
	}
	switch version, err := strconv.Atoi(stated.Value); {
	case err != nil || version < 1:
		return stated.fault(key, "cannot be %s; write %d", stated.inWords(), newest)
	case version > newest:
		return stated.fault(key, "is %d, and this podproof reads up to %d; use a newer podproof", version, newest)
	}
	return nil
}
