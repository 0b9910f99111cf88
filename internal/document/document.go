// Package document reads the YAML and JSON files that users hand in, as editors, shells and kubectl write them.
// Every error names the file, and the line if there is one.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Error is a fault in a file. Line is 0 if the fault lies in no one line.
type Error struct {
	File    string
	Line    int
	Problem string
}

func (e Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Problem
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Problem)
}

// Name is what errors call the file at the path.
func Name(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return path
}

// Read parses the file at the path, or stdin if the path is Stdin.
func Read(path string, stdin io.Reader, limits Limits) ([]Node, error) {
	source := stdin
	if path != Stdin {
		file, err := os.Open(path)
		if err != nil {
			return nil, unreadable(path, err)
		}
		defer file.Close()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, limits.Bytes+1))
	if err != nil {
		return nil, unreadable(path, err)
	}
	return Parse(Name(path), data, limits)
}

func unreadable(path string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return Error{File: Name(path), Problem: err.Error()}
}

// Parse gives the top node of each document that is not empty.
func Parse(name string, data []byte, limits Limits) ([]Node, error) {
	if int64(len(data)) > limits.Bytes {
		return nil, excessError{Error{File: name, Problem: "it is larger than the limit of " + size(limits.Bytes)}}
	}
	text, err := UTF8(name, data)
	if err != nil {
		return nil, err
	}
	documents, err := parse(name, text, limits)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(documents, Node.IsNull), nil
}

func parse(name string, text []byte, limits Limits) ([]Node, error) {
	if start := bytes.TrimLeft(text, " \t\n"); len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return parseYAML(name, text, limits)
	}
	documents, err := parseJSON(name, text, limits)
	if err != nil && !isExcess(err) {
		// YAML can start with a bracket too.
		if asYAML, yamlErr := parseYAML(name, text, limits); yamlErr == nil || isExcess(yamlErr) {
			return asYAML, yamlErr
		}
	}
	return documents, err
}
