package document

import (
	"fmt"
	"strings"
	"testing"

	"github.com/onsi/gomega"
)

func TestADumpGivesWhatTheWholeFileWould(t *testing.T) {
	const count = 40
	padding := strings.Repeat("x", smallestDump/count+1)
	asJSON := `{"metadata": {"managedFields": [{"a": {}}],` + "\n" + `"name": "\u00e9` + padding + `"},` + "\n" + `"spec": [1, 2.5, 1e3, true, null, "no", {}]}`
	asYAML := "- metadata:\n    managedFields:\n    - a:\n        b: {}\n    name: " + padding + "\n# Ours.\n  spec: [0440, yes]\n"
	jsonList := "{\n\"apiVersion\": \"v1\",\n\"items\": [\n" + strings.Repeat(asJSON+",\n", count-1) + asJSON + "\n],\n\"kind\": \"List\"\n}\n{\"kind\": \"Next\"}"
	yamlList := "apiVersion: v1\nitems:\n" + strings.Repeat(asYAML, count) + "kind: List\n---\nkind: Next\n"
	wide := Limits{Bytes: 4 << 20, Depth: 20, Values: 10_000}
	// describe leaves out managedFields, and how the items are spread over Lists.
	describe := func(lines *[]string, top Node) error {
		items, isList := top.Field("items")
		kind, _ := top.Field("kind")
		if !isList {
			*lines = append(*lines, fmt.Sprint(kind.Value, kind.Line))
		}
		for _, item := range items.Items() {
			object, _, err := Decode[struct {
				Metadata sample `json:"metadata"`
				Spec     []any  `json:"spec"`
			}](item)
			if err != nil {
				return err
			}
			*lines = append(*lines, fmt.Sprint(kind.Value, item.Line, item.Top().Key("spec"), len(object.Metadata.Name), object.Spec))
		}
		return nil
	}
	each := func(text string) (lines []string, visits int, err error) {
		err = File{"f", text, wide}.Each(func(top Node) error {
			visits++
			return describe(&lines, top)
		})
		return lines, visits, err
	}
	g := gomega.NewWithT(t)
	for _, text := range []string{jsonList, yamlList, strings.ReplaceAll(jsonList, "\n", "\r\n"), strings.ReplaceAll(yamlList, "\n", "\r\n")} {
		var want []string
		tops, err := Parse("f", []byte(text), wide)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		for _, top := range tops {
			g.Expect(describe(&want, top)).To(gomega.Succeed())
		}
		got, visits, err := each(text)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		g.Expect(got).To(gomega.And(gomega.HaveLen(count+1), gomega.Equal(want)))
		g.Expect(visits).To(gomega.BeNumerically(">", len(tops)))
	}
	for want, text := range map[string]string{
		"f:123: bad JSON: unexpected EOF":           jsonList[:strings.LastIndex(jsonList, "true")],
		"f:6: it nests deeper than the limit of 20": strings.Replace(jsonList, "null", strings.Repeat("[", 30)+strings.Repeat("]", 30), 1),
		"f:283: bad YAML or JSON: mapping values":   strings.Replace(yamlList, "kind: List", "- a: b: c\nkind: List", 1),
	} {
		_, _, err := each(text)
		g.Expect(err).To(gomega.MatchError(gomega.HavePrefix(want)))
	}
}
