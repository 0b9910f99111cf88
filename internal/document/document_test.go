package document

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"k8s.io/apimachinery/pkg/api/resource"
)

var limits = Limits{Bytes: 1 << 20, Depth: 20, Values: 1000}

type sample struct {
	Name  string             `json:"name"`
	Group int64              `json:"group"`
	On    bool               `json:"readOnly"`
	Size  *resource.Quantity `json:"size"`
	Parts []sample           `json:"parts"`
}

func samples(text string) ([]sample, error) {
	documents, err := Parse("f", []byte(text), limits)
	if err != nil {
		return nil, err
	}
	all := make([]sample, len(documents))
	for i, document := range documents {
		if all[i], err = Decode[sample](document); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func TestEverySpellingGivesTheSameValues(t *testing.T) {
	const plain = "name: é😀\ngroup: 288\n---\nreadOnly: true\n"
	encoded := func(as encoding.Encoding) string {
		text, err := as.NewEncoder().String(strings.ReplaceAll(plain, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, text := range map[string]string{
		"plain":           plain,
		"CR":              strings.ReplaceAll(plain, "\n", "\r"),
		"BOM":             encoded(unicode.UTF8BOM),
		"UTF-16":          encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16 BE":       encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"UTF-16, no BOM":  encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)),
		"UTF-32":          encoded(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)),
		"joined files":    "\ufeffname: é😀\ngroup: 288\n\ufeff---\nreadOnly: true\n\x1a",
		"empty documents": "---\n# Source: a\n---\n" + plain + "...\n---\nnull\n",
		"YAML 1.1":        "name: é😀\ngroup: 0440\n---\nreadOnly: yes\n",
		"exponent":        "name: é😀\ngroup: 2.88e+02\n---\nreadOnly: true\nGroup: 5\n",
		"repeated key":    "parts: [{}]\nname: é😀\ngroup: 288\nparts:\n---\nreadOnly: true\n",
		"merges":          "a: &a {group: 288, name: a}\nb: &b {group: 1}\nname: é😀\n<<: [*a, *b]\n---\nx: &t true\nreadOnly: *t\n",
		"JSON stream":     "{\n\t\"name\": \"\\u00e9\\ud83d\\ude00\", \"x\\/\": null, \"group\": 288}{\"readOnly\": true}\n",
		"flow":            "{name: é😀, group: 288}\n---\n{\"readOnly\": true,}",
	} {
		t.Run(name, func(t *testing.T) {
			gomega.NewWithT(t).Expect(samples(text)).To(gomega.Equal([]sample{{Name: "é😀", Group: 288}, {On: true}}))
		})
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	bomb := "a: &a [x,x,x,x,x,x]\nb: &b [*a,*a,*a,*a,*a,*a]\nc: &c [*b,*b,*b,*b,*b,*b]\nd: [*c,*c,*c,*c,*c,*c]\n"
	for _, c := range []struct{ text, want string }{
		{"a: 1\nb:\n  c: 1\n  d:\n    - e\n   f: 2\ng: 3\n", "f:6: bad YAML: did not find expected key"},
		{"a: b: c\n", "f:1: bad YAML: mapping values"},
		{"a: 1\n---\nb: 1\n\tc: 2\nd: 1\n", "f:4: bad YAML: found a tab"},
		{"a:\n\tb: 1\n", "f:2: bad YAML: found character that cannot start any token; indent with spaces"},
		{"a:\u00a01\nb: 2\n", "f:2: bad YAML: mapping values are not allowed in this context; a no-break space"},
		{"a: 1\nb: \"open\nc: 1\n", "f:2: bad YAML"},
		{"a: 1\nb: *nowhere\nc: 1\n", "f:2: bad YAML: unknown anchor"},
		{"a: 1\nname: {{ .Values.name }}\n", "f:2: a key must be plain text; if this is a template"},
		{"a: 1\n<<: 3\n", "f:2: << merges mappings only"},
		{"{\n\"a\": 1\n\"b\": 2\n}", "f:3: bad JSON"},
		{"{\n\"a\": [1,\n2\n", "f:3: bad JSON: it ends too soon"},
		{"{}\n}", "f:2: bad JSON"},
		{"a: 1\r\nb: caf\xe9\r\n", "f:2: byte 0xe9 is not UTF-8"},
		{"a: 1\nb: \x1b[0m\n", "f:2: the control character U+001B"},
		{"\xff\xfea\x00\n\x00b", "f:2: the text ends in the middle"},
		{"parts:\n- name: a\n- name: b\n  group: \"7\"\n", `f:4: parts[1].group must be a whole number (int64), not the text "7"`},
		{"{\"name\": \"a\",\n\"parts\": {}}", "f:2: parts must be a list, not a mapping"},
		{"group: 1\nname: no\n", `f:2: name must be text: put "no" in quotes`},
		{"group: 1\nsize: big\n", `f:2: size cannot be "big": quantities must match`},
		{"\njust words\n", `f:2: the document cannot be "just words"`},
		{bomb, "more than the limit of 1000 values"},
		{"a: &a " + strings.Repeat("x", 1<<19) + "\nb: [*a, *a]\n", "f:1: it expands to more than the limit of 1 MiB"},
		{"a: &a [*a]\n", "f:1: it nests deeper than the limit of 20 levels"},
		{strings.Repeat("[", 100_000), "f:1: it nests deeper than the limit of 20 levels"},
		{strings.Repeat("- a\n", 1001), "f: it has more lines and commas than the limit"},
		{strings.Repeat(" ", 1<<20+1), "f: it is larger than the limit of 1 MiB"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := samples(c.text)
			gomega.NewWithT(t).Expect(err).To(gomega.MatchError(gomega.ContainSubstring(c.want)))
		})
	}
}

func TestReadTakesAFileOrStandardInput(t *testing.T) {
	g, path := gomega.NewWithT(t), filepath.Join(t.TempDir(), "a.yaml")
	_, err := Read(path, nil, limits)
	g.Expect(err).To(gomega.MatchError(path + ": no such file or directory"))
	g.Expect(os.WriteFile(path, []byte("a: 1\n---\n\nb: 2\n"), 0o644)).To(gomega.Succeed())
	g.Expect(Read(path, nil, limits)).To(gomega.HaveExactElements(gomega.HaveField("Line", 1), gomega.HaveField("Line", 4)))
	_, err = Read(Stdin, strings.NewReader("a: b: c"), limits)
	g.Expect(err).To(gomega.MatchError(gomega.HavePrefix("standard input:1: ")))
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a: &a {b: 1}\nc: {<<: *a}\n", `{"parts": [{"group": 1.5}]} []`, "\xff\xfea\x00", "? [a]\n: b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := samples(text); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("%q does not name the file", err)
		}
	})
}
