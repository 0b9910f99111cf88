package results

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/podproof/podproof/framework/results"
)

func compiledSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile("results.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func validate(schema *jsonschema.Schema, text string) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

func TestStoredRunsFitTheSchema(t *testing.T) {
	g, schema := gomega.NewWithT(t), compiledSchema(t)
	for _, path := range storedRuns(t) {
		text, err := os.ReadFile(path)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		g.Expect(validate(schema, string(text))).To(gomega.Succeed(), path)
	}
}

func TestTheSchemaAllowsNewFieldsAndNoWrongValues(t *testing.T) {
	const least = `{"schemaVersion": 1, "complete": true, "later": 1, "environment": {"kubernetes": "v1.34.3", "images": {}, "later": 1},
		"cases": [{"id": "dns/a", "claims": [], "verdict": "pass", "rule": "r", "expected": {"a": "b"}, "observed": {}, "reason": "", "later": 1}],
		"timings": [{"backend": "local", "files": 10, "changePolicy": "Later", "emulated": false, "walkSeconds": [1], "podStartSeconds": [2], "later": 1}]}`
	g, schema := gomega.NewWithT(t), compiledSchema(t)
	g.Expect(validate(schema, least)).To(gomega.Succeed())
	for _, fault := range [][3]string{
		{`"schemaVersion": 1`, `"schemaVersion": 2`, "/schemaVersion"},
		{`"complete": true,`, ``, "complete"},
		{`"pass"`, `"ok"`, "/cases/0/verdict"},
		{`"pass"`, `"fail"`, "/cases/0/reason"},
		{`"dns/a"`, `"DNS a"`, "/cases/0/id"},
		{`{"a": "b"}`, `{"a": 1}`, "/cases/0/expected/a"},
		{`"files": 10`, `"files": 0`, "/timings/0/files"},
		{`[2]`, `2`, "/timings/0/podStartSeconds"},
	} {
		g.Expect(validate(schema, strings.Replace(least, fault[0], fault[1], 1))).To(gomega.MatchError(gomega.ContainSubstring(fault[2])))
	}
}

func TestTheSchemaDescribesEveryField(t *testing.T) {
	var check func(path string, of reflect.Type, schema *jsonschema.Schema)
	check = func(path string, of reflect.Type, schema *jsonschema.Schema) {
		switch {
		case schema == nil:
			t.Errorf("results.schema.json lacks %s", path)
		case schema.Ref != nil:
			check(path, of, schema.Ref)
		case of.Kind() == reflect.Pointer:
			check(path, of.Elem(), schema)
		case of.Kind() == reflect.Slice:
			check(path+"[]", of.Elem(), schema.Items2020)
		case of.Kind() == reflect.Struct && of != reflect.TypeFor[time.Time]():
			for field := range of.Fields() {
				if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" {
					check(path+"."+name, field.Type, schema.Properties[name])
				}
			}
		}
	}
	schema := compiledSchema(t)
	check("", reflect.TypeFor[results.Run](), schema)
	verdicts := schema.Properties["cases"].Items2020.Ref.Properties["verdict"].Enum.Values
	gomega.NewWithT(t).Expect(verdicts).To(gomega.HaveLen(len(results.Verdicts())))
}
