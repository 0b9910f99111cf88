// Package document hands the YAML and JSON files of users to the libraries that read them, within limits.
// Every error names the file, and the line if there is one.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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

// File is the text of a file that is within the limits, as far as that shows without parsing.
type File struct {
	Name, Text string
	limits     Limits
}

// Read gives the documents of the file at the path, or of Stdin.
func Read(path string, stdin io.Reader, limits Limits) ([]Node, error) {
	return documents(Load(path, stdin, limits))
}

// Parse is Read for what is in memory.
func Parse(name string, data []byte, limits Limits) ([]Node, error) {
	return documents(load(name, bytes.NewReader(data), int64(len(data)), limits))
}

// documents gives the top node of each document that is not empty.
func documents(f File, err error) ([]Node, error) {
	if err != nil {
		return nil, err
	}
	return f.parse(f.Text)
}

// Load reads the file at the path, or Stdin.
func Load(path string, stdin io.Reader, limits Limits) (File, error) {
	if path == Stdin {
		return load(Name(path), stdin, limits.Bytes, limits)
	}
	file, err := os.Open(path)
	if err != nil {
		return File{}, unreadable(path, err)
	}
	defer file.Close()
	size := limits.Bytes
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	return load(path, file, size, limits)
}

// load takes a source of the given size, or of the limit's if that is unknown.
func load(name string, source io.Reader, size int64, limits Limits) (File, error) {
	tooLarge := excess(name, 0, "is larger than the limit of %d MiB", limits.Bytes>>20)
	if size > limits.Bytes {
		return File{}, tooLarge
	}
	limited := &io.LimitedReader{R: source, N: limits.Bytes + 1}
	text, err := Text(name, limited, int(size))
	switch {
	case limited.N == 0:
		return File{}, tooLarge
	case err != nil:
		return File{}, err
	case roughValues(text) > max(limits.Values, cheapValues):
		return File{}, excess(name, 0, "holds more than the limit of %d values", limits.Values)
	}
	// Files that were joined have a byte order mark each.
	return File{name, strings.ReplaceAll(text, "\n\ufeff", "\n"), limits}, nil
}

// parse parses the file's text, or a part of it.
func (f File) parse(text string) ([]Node, error) {
	return parse(text, &budget{file: f.Name, limits: f.limits})
}

// Text reads UTF-8, or UTF-16 that has a byte order mark, from a source of about size bytes at most.
func Text(name string, source io.Reader, size int) (string, error) {
	decoded := transform.NewReader(source, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
	var text strings.Builder
	_, err := io.CopyN(&text, decoded, 1<<20)
	if err == nil {
		// Growing step by step would take thrice the memory.
		text.Grow(size)
		_, err = io.Copy(&text, decoded)
	}
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return "", Error{name, 1 + strings.Count(text.String(), "\n"), "this is not UTF-8; " + saveAs}
	case err != nil && !errors.Is(err, io.EOF):
		return "", unreadable(name, err)
	}
	return text.String(), nil
}

const saveAs = "save the file as UTF-8, or as UTF-16 with a byte order mark"

func unreadable(name string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return Error{File: name, Problem: err.Error()}
}
