package document

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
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

func (e excessError) Unwrap() error { return e.error }

func isExcess(err error) bool {
	_, excess := errors.AsType[excessError](err)
	return excess
}

// Check is for a file that another library will read, and that need not be YAML: only a limit makes an error.
// That library may read the file's strings as YAML in turn, as kustomize does a patch, so those are counted too.
func (l Limits) Check(name string, data []byte) error {
	documents, err := Parse(name, data, l)
	if isExcess(err) {
		return err
	}
	inline := budget{file: name, limits: l}
	for _, top := range documents {
		if text := inline.excessiveText(top.Node); text != nil {
			return Node{text, name}.Errorf("it expands to more than the limits allow, by the aliases in this text")
		}
	}
	return nil
}

// excessiveText finds the string below parent at which the YAML in such strings has used up the budget.
func (b *budget) excessiveText(parent *yaml.Node) *yaml.Node {
	for _, child := range parent.Content {
		if text := b.excessiveText(child); text != nil {
			return text
		}
		if !strings.Contains(child.Value, "&") || !strings.Contains(child.Value, "*") {
			continue
		}
		tops, _ := loadYAML([]byte(child.Value)) // Most strings are no YAML.
		for _, top := range tops {
			if _, err := b.expand(top, 1); isExcess(err) || b.excessiveText(top) != nil {
				return child
			}
		}
	}
	return nil
}

func size(n int64) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}

// budget counts one file against its limits.
type budget struct {
	file   string
	limits Limits
	values int
	bytes  int64
}

// spend accounts for one value with a text of the given length.
func (b *budget) spend(line, depth, length int) error {
	b.values++
	b.bytes += int64(length)
	switch {
	case depth > b.limits.Depth:
		return excessError{Error{b.file, line, fmt.Sprintf("it nests deeper than the limit of %d levels", b.limits.Depth)}}
	case b.values > b.limits.Values:
		return excessError{Error{b.file, line, fmt.Sprintf("it expands to more than the limit of %d values", b.limits.Values)}}
	case b.bytes > b.limits.Bytes:
		return excessError{Error{b.file, line, "it expands to more than the limit of " + size(b.limits.Bytes)}}
	}
	return nil
}
