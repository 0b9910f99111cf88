// Package casefile reads and writes the files of `run --cases`. Each suite defines the keys of its own cases,
// and docs/cases.md describes them. A stored file must open for ever, so keys are only ever added.
package casefile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/recipe"
	"github.com/podproof/podproof/framework/results"
)

const (
	// SchemaVersion is the version that is written, and the newest that is read.
	SchemaVersion = 1
	mostCases     = 1000
)

var limits = document.Limits{Bytes: 4 << 20, Depth: 16, Values: 200_000}

// Header holds the keys that the cases of every suite start with.
type Header struct {
	SchemaVersion int    `json:"schemaVersion"`
	ID            string `json:"id"`
	Summary       string `json:"summary,omitempty"`
	Rule          string `json:"rule,omitempty"`
}

// Sentence is the summary on one line, or a stand-in.
func (h Header) Sentence() string {
	words := strings.FieldsFunc(h.Summary, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return cmp.Or(strings.Join(words, " "), "A case from a file.")
}

// Suite is a suite whose cases can be files.
type Suite interface {
	cases.Suite
	recipe.Author
	// CaseJSON gives a case with the keys of a file.
	CaseJSON(id string) ([]byte, error)
	// With returns a suite of just these cases, whose ids have been checked.
	With(documents []document.Node, note func(string)) (Suite, error)
}

var idPattern = regexp.MustCompile(`^[a-z]+(/[a-z0-9][a-z0-9.-]*)+$`)

const longestID = 200

// Read returns the cases of the files, as suites that replace the built-in ones. Every error is a fault in a file.
func Read(paths []string, stdin io.Reader, builtIn []cases.Suite, note func(string)) ([]cases.Suite, error) {
	var names []string
	var originals []Suite
	for _, suite := range builtIn {
		if original, ok := suite.(Suite); ok {
			names, originals = append(names, suite.Name()), append(originals, original)
		}
	}
	bySuite, places := map[string][]document.Node{}, map[string]document.Place{}
	paths, err := withFolders(paths)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		documents, err := casesIn(path, stdin)
		if err != nil {
			return nil, err
		}
		for _, doc := range documents {
			id, err := idOf(doc, names)
			if err != nil {
				return nil, err
			}
			at := doc.Top().Key("id")
			if first, taken := places[id]; taken {
				return nil, at.Errorf("is also that of the case at %s", first)
			}
			if places[id] = at; len(places) > mostCases {
				return nil, doc.Errorf("there are more cases than the limit of %d", mostCases)
			}
			bySuite[results.SuiteOf(id)] = append(bySuite[results.SuiteOf(id)], doc)
		}
	}
	var read []cases.Suite
	for _, original := range originals {
		own, err := original.With(bySuite[original.Name()], note)
		if err != nil {
			return nil, err
		}
		read = append(read, labelled{own, describe(own, original)})
	}
	return read, nil
}

// ReadEach is for a suite's With. It stops at the first fault.
func ReadEach[Case any](documents []document.Node, note func(string), read func(document.Node, func(string)) (Case, error)) (all []Case, err error) {
	all = make([]Case, len(documents))
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = read(documents[i], note)
	}
	return all, err
}

// withFolders puts a folder's YAML and JSON files in its place, from any depth. Hidden names are passed over.
func withFolders(paths []string) (files []string, err error) {
	for _, top := range paths {
		// Reading says what is wrong with any other path.
		if info, err := os.Stat(top); err != nil || !info.IsDir() || top == "-" {
			files = append(files, top)
			continue
		}
		before := len(files)
		err := fs.WalkDir(os.DirFS(top), ".", func(name string, entry fs.DirEntry, err error) error {
			switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
			case hidden && entry.IsDir():
				return fs.SkipDir
			case err == nil && !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
				files = append(files, filepath.Join(top, name))
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("read the folder %s: %w", top, err)
		} else if len(files) == before {
			return nil, document.Error{File: top, Problem: "the folder holds no .yaml, .yml or .json file"}
		}
	}
	return files, nil
}

// casesIn takes a case for each document, or a list of them.
func casesIn(path string, stdin io.Reader) ([]document.Node, error) {
	documents, err := document.Read(path, stdin, limits)
	if err != nil {
		return nil, err
	}
	var found []document.Node
	for _, doc := range documents {
		if doc.IsList() {
			found = append(found, doc.Items()...)
		} else {
			found = append(found, doc)
		}
	}
	if len(found) == 0 {
		return nil, document.Error{File: document.Name(path), Problem: "it holds no case; `podproof show ID -o yaml` prints one"}
	}
	return found, nil
}

func idOf(doc document.Node, suites []string) (string, error) {
	if err := doc.CheckSchemaVersion(SchemaVersion); err != nil {
		return "", err
	}
	id, found := doc.Field("id")
	if !found {
		return "", doc.Errorf("a case needs an id, such as `id: fsgroup/mine/first`; `podproof show ID -o yaml` prints a whole case")
	}
	at := doc.Top().Key("id")
	if name := results.SuiteOf(id.Value); !slices.Contains(suites, name) {
		return "", at.Errorf("must start with a suite whose cases can be files, not %.60q; %s", name, document.Suggest(name, suites))
	}
	if !idPattern.MatchString(id.Value) || len(id.Value) > longestID {
		return "", at.Errorf("must be like fsgroup/mine/first: up to %d lower-case letters, digits, dashes and dots, between slashes", longestID)
	}
	return id.Value, nil
}

// labelled is a suite from a file.
type labelled struct {
	Suite
	infos []cases.Info
}

func (l labelled) Cases() []cases.Info { return l.infos }

// describe lets only an unchanged built-in case speak for a claim. Naming a file asks for its slow cases too.
func describe(own, original Suite) []cases.Info {
	infos, builtIn := own.Cases(), original.Cases()
	for i, info := range infos {
		at := slices.IndexFunc(builtIn, func(known cases.Info) bool { return known.ID == info.ID })
		if at >= 0 && same(own, original, info.ID) {
			info = builtIn[at]
		} else {
			info.Labels = append(slices.Clone(info.Labels), results.LabelCustom)
		}
		info.Labels = slices.DeleteFunc(slices.Clone(info.Labels), func(label string) bool { return label == cases.LabelSlow })
		infos[i] = info
	}
	return infos
}

func same(own, original Suite, id string) bool {
	mine, myErr := own.CaseJSON(id)
	theirs, theirErr := original.CaseJSON(id)
	return myErr == nil && theirErr == nil && bytes.Equal(mine, theirs)
}

// Expectation returns written-out facts as they are compared, and refuses one that the case does not observe.
// check refuses a value that its fact can never have.
func Expectation(at document.Place, written results.Facts, observed []string, check func(at document.Place, fact, value string) error) (results.Facts, error) {
	if len(written) == 0 {
		return nil, nil
	}
	facts := results.Facts{}
	for _, fact := range slices.Sorted(maps.Keys(written)) {
		if !slices.Contains(observed, fact) {
			return nil, at.Key(fact).Errorf("is no fact of this case; %s", document.Suggest(fact, observed))
		}
		facts[fact] = strings.TrimSpace(written[fact])
		if err := check(at.Key(fact), fact, facts[fact]); err != nil {
			return nil, err
		}
	}
	return facts, nil
}

// Form refuses a value that the pattern does not match whole. words say what it does match.
func Form(at document.Place, value, pattern, words string) error {
	if regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString(value) {
		return nil
	}
	return at.Errorf("cannot be %.60q; write %s", value, words)
}

// RuleChanged is the note for a case whose set-up does not lead to its rule, as after an edit of one field.
func RuleChanged(top document.Place, stated, reached string) string {
	return fmt.Sprintf("%s: this case leads to the rule %s, not %s", top.Key("rule"), reached, stated)
}

// Refuser keeps the first of the faults that it is told of, so that checks can be written one a line.
type Refuser struct {
	At  document.Place
	Err error
}

// If records a fault in the key, if there is one.
func (r *Refuser) If(faulty bool, key, format string, args ...any) {
	if faulty && r.Err == nil {
		r.Err = r.At.Key(key).Errorf(format, args...)
	}
}
