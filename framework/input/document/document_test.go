package document

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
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
		if all[i], _, err = Decode[sample](document); err != nil {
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
		"plain":             plain,
		"CR":                strings.ReplaceAll(plain, "\n", "\r"),
		"BOM":               encoded(unicode.UTF8BOM),
		"UTF-16":            encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16 BE":         encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"joined files":      "\ufeffname: é😀\ngroup: 288\n\ufeff---\nreadOnly: true\n",
		"empty documents":   "---\n# Source: a\n---\n" + plain + "...\n---\nnull\n",
		"YAML 1.1":          "name: é😀\ngroup: 0440\n---\nreadOnly: yes\n",
		"exponent":          "name: é😀\ngroup: 2.88e+02\n---\nreadOnly: true\nGroup: 5\n",
		"repeated key":      "parts: [{}]\nname: é😀\ngroup: 288\nparts:\n---\nreadOnly: true\n",
		"merges":            "a: &a {group: 288, name: a}\nb: &b {group: 1}\nname: é😀\n<<: [*a, *b]\n---\nx: &t true\nreadOnly: *t\n",
		"an earlier anchor": "x: &t true\nname: é😀\ngroup: 288\n---\nreadOnly: *t\n",
		"JSON stream":       "{\n\t\"name\": \"\\u00e9\\ud83d\\ude00\", \"x\\/\": null, \"group\": 288}\r\n{\"readOnly\": true}\n",
		"joined JSON":       "{\n\"name\": \"é😀\", \"group\": 288\n}{\n\"readOnly\": true\n}",
		"flow":              "{name: é😀, group: 288}\n---\n{\"readOnly\": true,}",
	} {
		t.Run(name, func(t *testing.T) {
			gomega.NewWithT(t).Expect(samples(text)).To(gomega.Equal([]sample{{Name: "é😀", Group: 288}, {On: true}}))
		})
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	bomb := "a: &a [x,x,x,x,x,x]\nb: &b [*a,*a,*a,*a,*a,*a]\nc: &c [*b,*b,*b,*b,*b,*b]\nd: [*c,*c,*c,*c,*c,*c]\n"
	for _, c := range []struct{ text, want string }{
		{"a: 1\nb:\n  c: 1\n  d:\n    - e\n   f: 2\ng: 3\n", "f:6: bad YAML or JSON: did not find expected key, while parsing a block mapping that starts on line 3"},
		{"a: b: c\n", "f:1: bad YAML or JSON: mapping values"},
		{"a: 1\n---\nb: 1\n\tc: 2\nd: 1\n", "f:4: bad YAML or JSON: found a tab"},
		{"a:\n\tb: 1\n", "f:2: bad YAML or JSON: found character that cannot start any token; indent with spaces"},
		{"a:\u00a01\nb: 2\n", "f:2: bad YAML or JSON: mapping values are not allowed in this context; a no-break space"},
		{"a: 1\nb: \"open\nc: 1\n", "while scanning a quoted scalar that starts on line 2"},
		{"a: 1\nb: *nowhere\nc: 1\n", "f:2: bad YAML or JSON: unknown anchor"},
		{"a: 1\nname: {{ .Values.name }}\n", "f:2: a key must be plain text; if this is a template"},
		{"a: 1\n<<: 3\n", "f:2: << merges mappings only"},
		{"{\n\"a\": 1\n\"b\": 2\n}", "f:3: bad YAML or JSON"},
		{"{\n\"a\": [1,\n2\n", "that starts on line 2; the file ends too soon"},
		{"{\n// Ours.\n\"a\": 1}", "// starts no comment"},
		{"{}\n}", "f:2: bad YAML or JSON"},
		{"a: 1\r\nb: caf\xe9\r\n", "f:2: this is not UTF-8"},
		{"\ufeffa: 1\nb: caf\xe9\n", "f:2: this is not UTF-8"},
		{"a: 1\nb: \x1b[0m\n", "control characters are not allowed"},
		{"a\x00:\x00 \x001\x00", "UTF-16 with a byte order mark"},
		{"parts:\n- name: a\n- name: b\n  group: \"7\"\n", `f:4: parts[1].group must be a whole number (int64) in plain digits, not the text "7"`},
		{"{\"name\": \"a\",\n\"parts\": {}}", "f:2: parts must be a list, not a mapping"},
		{"group: 1\nname: no\n", `f:2: name must be text: put "no" in quotes`},
		{"group: 1\nsize: big\n", `f:2: size cannot be "big": quantities must match`},
		{"\njust words\n", `f:2: the document must be a mapping of keys to values, not "just words"`},
		{bomb, "more than the limit of 1000 values"},
		{"a: &a " + strings.Repeat("x", 1<<19) + "\nb: [*a, *a]\n", "f:1: it expands to more than the limit of 1 MiB"},
		{"a: &a [*a]\n", "f:1: it nests deeper than the limit of 20 levels"},
		{strings.Repeat("[", 100_000), "f:1: it nests deeper than the limit of 20 levels"},
		{strings.Repeat("- a\n", 1001), "f:1000: it expands to more than the limit of 1000 values"},
		{strings.Repeat("- ", 21) + "a", "f:1: it nests deeper than the limit of 20 levels"},
		{"[" + strings.Repeat("0,", cheapValues) + "0]", "f: it holds more than the limit of 1000 values"},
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
	_, err = Read(Stdin, strings.NewReader(strings.Repeat("#", 1<<20+1)), limits)
	g.Expect(err).To(gomega.MatchError("standard input: it is larger than the limit of 1 MiB"))
}

func TestDecodeNamesWhatItDrops(t *testing.T) {
	g := gomega.NewWithT(t)
	got, dropped, err := Decode[sample](top(t, "name: a\nparts:\n- {}\n- readonly: true\n  a.b: 1\nname: b\ngroup: 1\ngroup: 1\n"))
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(got).To(gomega.Equal(sample{Name: "b", Group: 1, Parts: []sample{{}, {}}}))
	g.Expect(dropped).To(gomega.HaveExactElements(
		gomega.MatchError(`f:4: parts[1].readonly is an unknown key; did you mean "readOnly"?`),
		gomega.MatchError(gomega.HavePrefix("f:5: parts[1].a.b is an unknown key")),
		gomega.MatchError("f:6: name is given twice; the other value is on line 1"),
	))
}

func TestTheRoughCountIsExactWithoutPunctuationInText(t *testing.T) {
	for _, text := range []string{
		"a:\n  b: 1\n  c:\n  - d: x-y\n    e: http://f\n  - [1, 2]\n", `{"a":{"b":1,"c":[{"d":"x","e":null},[1,2]]}}`, "{a: {b: 1,\n c: [2, 3]}}\n",
	} {
		exact := &budget{limits: limits}
		_, err := parse(text, exact)
		// The top node has no punctuation.
		if rough := roughValues(text); err != nil || rough != exact.values-1 {
			t.Errorf("%q has %d values, and roughly %d: %v", text, exact.values-1, rough, err)
		}
	}
}

// BenchmarkRefusal has the limits of explain, the widest. Each refusal should take under 2 s and 300 MiB.
func BenchmarkRefusal(b *testing.B) {
	wide := Limits{Bytes: 240 << 20, Depth: 200, Values: 16_000_000}
	aliases := "a0: &a0 x\n"
	for i := 1; i <= 12; i++ {
		aliases += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for name, text := range map[string]string{
		"size": strings.Repeat("#", 241<<20), "depth": strings.Repeat("[", 4<<20), "aliases": aliases,
		"values": strings.Repeat("- some-key: and a value of its\n", 8_000_000),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Read(Stdin, strings.NewReader(text), wide); !isExcess(err) {
					b.Fatal(err)
				}
			}
		})
	}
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
