package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/aliasdata"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

// ErrTemplate marks the error of a file that is no YAML until Helm or its like has rendered it.
var ErrTemplate = errors.New("if this is a template, render it first")

var (
	// joinedJSON is where one JSON object follows another, as jq prints them. To YAML each is a document.
	joinedJSON = regexp.MustCompile(`\}(\s*[\r\n])\{`)
	// surrogates are how JSON escapes an emoji, and the one escape that YAML lacks.
	surrogates = regexp.MustCompile(`\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)
)

// parse reads YAML, and so JSON too.
func parse(text string, b *budget) (tops []Node, err error) {
	text = joinedJSON.ReplaceAllString(strings.ReplaceAll(text, "\n}{", "}\n{"), "}$1--- {")
	text = surrogates.ReplaceAllStringFunc(text, func(pair string) string {
		_ = json.Unmarshal([]byte(`"`+pair+`"`), &pair) // The pattern admits only sound pairs.
		return pair
	})
	// A document may use the anchors of those before it. Without options this cannot fail.
	anchors, _ := aliasdata.New()
	loader, err := yaml.NewLoader(strings.NewReader(text), yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(b.limits.Depth)), anchors))
	for err == nil {
		var document yaml.Node
		if err = loader.Load(&document); err == nil {
			tops = append(tops, Node{document.Content[0], b.file})
			err = b.spendOn(&document, 1)
		}
	}
	switch syntax, isSyntax := errors.AsType[*yaml.LoadError](err); {
	case errors.Is(err, io.EOF):
		return slices.DeleteFunc(tops, Node.IsNull), nil
	case !isSyntax:
		return nil, err
	case strings.HasPrefix(syntax.Message, "exceeded max depth"):
		return nil, b.tooDeep(syntax.Mark.Line)
	default:
		return nil, syntaxError(b.file, text, syntax)
	}
}

func syntaxError(name, text string, cause *yaml.LoadError) error {
	fault := Error{name, cause.Mark.Line, "bad YAML or JSON: " + cause.Message}
	if from := cause.ContextMark.Line; from > 0 && from != fault.Line {
		fault.Problem += fmt.Sprintf(", %s that starts on line %d", cause.ContextMsg, from)
	}
	if fault.Line > 1+strings.Count(strings.TrimSuffix(text, "\n"), "\n") {
		fault.Problem += "; the file ends too soon"
	}
	// A key can run on into the next lines, so the two lines before count too.
	lines := strings.SplitN(text, "\n", max(fault.Line, 1)+1)
	end := min(max(fault.Line, 1), len(lines))
	near := "\n" + strings.Join(lines[max(end-3, 0):end], "\n")
	for _, hint := range [][2]string{
		{"\x00", saveAs}, {"\n\t", "indent with spaces, not tabs"}, {"\n```", "take out the Markdown fence"},
		{"\u00a0", "a no-break space is no space"}, {"// ", "// starts no comment"},
	} {
		if strings.Contains(near, hint[0]) {
			fault.Problem += "; " + hint[1]
		}
	}
	if strings.Contains(text, "{{") || strings.Contains(text, "{%") {
		return fmt.Errorf("%w; %w", fault, ErrTemplate)
	}
	return fault
}

// merge applies a mapping's merge keys. Its own pairs win, and then those of the earlier source.
func merge(mapping Node) error {
	var sources []Node
	for key, value := range mapping.Pairs() {
		switch {
		case key.Kind != yaml.ScalarNode:
			return fmt.Errorf("%w; %w", key.Errorf("a key must be plain text"), ErrTemplate)
		// In braces, a comment as some write it in JSON would become part of the next key.
		case key.Style == 0 && (strings.HasPrefix(key.Value, "//") || strings.HasPrefix(key.Value, "/*")):
			return key.Errorf("bad YAML or JSON: %s starts no comment", key.Value[:2])
		case key.Tag == mergeTag && value.IsList():
			sources = append(sources, value.Items()...)
		case key.Tag == mergeTag:
			sources = append(sources, value)
		}
	}
	if sources == nil {
		return nil
	}
	var content []*yaml.Node
	present := map[string]bool{}
	for i, source := range append([]Node{mapping}, sources...) {
		if !source.IsMapping() {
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
